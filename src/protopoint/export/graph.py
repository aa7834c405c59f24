"""Traces a model's own modules into an ONNX graph that takes any number of points."""

import copy
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from protopoint.errors import ModelError, SettingError
from protopoint.export.feed import METADATA_KEY, OBJECT_OUTPUTS, OUTPUTS, SHAPES, Preprocessor
from protopoint.instances.branch import with_odds
from protopoint.io.atomic import whole_file
from protopoint.model.model import Model
from protopoint.network import Wanted
from protopoint.ops import Pyramid, Taps
from protopoint.ops.scene import Scene
from protopoint.ops.voxels import Tables
from protopoint.support.extras import how_to_install
from protopoint.unknown.calibration import DEFAULT_METHOD
from protopoint.vocabulary.cloud import PointCloud

OPSET = 18  # the first with ScatterElements' maximum


class Graph(nn.Module):
    codes: Tensor

    def __init__(self, model: Model, false_alarm: float | None) -> None:
        super().__init__()
        self.network, self.unknown_code = copy.deepcopy(model.network).cpu(), model.classes.unknown_code
        self.finds_things = model.card.finds_things
        calibration = model.card.calibration  # the graph takes every scan for a usual one
        self.threshold = calibration.threshold(DEFAULT_METHOD, false_alarm) + (calibration.ordinary or 0)
        codes = model.classes.written_codes, model.classes.codes
        self.register_buffer("codes", torch.tensor(codes, dtype=torch.int32))

    def forward(self, feed: dict[str, Tensor]) -> tuple[Tensor, ...]:
        unused = torch.empty(0)  # by the plain forms
        voxel_of = feed["voxel_of"].long()  # ONNX's GatherND takes no int32
        neighbours, children, parents = (
            [Taps(table.long(), unused) for name, table in feed.items() if name.startswith(kind)]
            for kind in Tables._fields
        )
        pyramid = Pyramid(neighbours, children, parents, unused, [])
        shapes = [feed[name] for name in SHAPES if name in feed]
        scene = Scene(pyramid, feed["voxel_inputs"], voxel_of, feed["point_inputs"], shapes)
        found = self.network.answer(scene, Wanted(DEFAULT_METHOD, levels=self.finds_things))
        label, nearest = self.codes.index_select(1, found.nearest.long())
        unknown = (found.unknown_score > self.threshold) & ~found.exempt
        label = label.masked_fill(unknown, self.unknown_code)
        shown_score = found.unknown_score.masked_fill(found.exempt, 0.0)
        taught = torch.zeros_like(unknown) if found.taught is None else found.taught
        outputs = label, nearest, shown_score, found.unknown_score, found.exempt, taught
        if not (self.finds_things and (branch := self.network.objects)):
            return outputs
        # Every voxel votes, since a graph's shapes can't depend on its values.
        finest = found.levels[0]
        every = torch.arange(finest.shape[0])
        votes = branch(finest, branch.context(found.levels, pyramid), pyramid, every)
        return *outputs, found.margin, with_odds(votes, branch.things(finest))


def _rows_of(name: str) -> str:
    """The name of an input's first dimension."""
    if name in ("point_inputs", "voxel_of"):
        return "points"
    kind, _, level = name.replace("voxel_inputs", "neighbours_0").partition("_")
    return f"voxels_{int(level) + (kind == 'children')}"


def write_onnx(model: Model, path: str | Path, *, false_alarm: float | None = None, overwrite: bool = False) -> None:
    """The file holds weights, prototypes and credits, and no exemplar. Its `label` is for `false_alarm`."""
    card, parts = model.card, model.card.architecture
    if not model.network.backbone.exports or DEFAULT_METHOD not in model.network.unknown_methods():
        raise ModelError(
            f"{path}: ONNX export takes the unet backbone with the protoseg head, "
            f"not {parts.backbone.name} with {parts.head.name}"
        )
    if not find_spec("onnxscript"):
        raise SettingError(f"{path}: ONNX export needs an extra: {how_to_install('onnx')}")
    is_relative = card.calibration.is_relative(DEFAULT_METHOD)
    unknown = {"calibration": card.calibration, "false_alarm": false_alarm} if is_relative else {}
    preprocessor = Preprocessor(
        **card.input_settings | unknown,
        classes=card.classes,
        scan_kind=card.scan_kind,
        objects=card.object_rules if card.finds_things and is_relative else None,
        levels=model.network.backbone.levels,
        shapes=model.network.lessons.reads_shapes,
        lessons_overrule_bands=card.lessons_overrule_bands,
    )
    # Wide enough that no level has a lone voxel, whose count the tracer would take for a constant
    sample = PointCloud(np.random.default_rng(0).random((200, 3)) * 300 * card.voxel_size)
    feed = {name: torch.from_numpy(array) for name, array in next(preprocessor.feeds(sample)).inputs.items()}
    sizes = {rows: torch.export.Dim(rows, min=1) for rows in map(_rows_of, feed)}
    for library in ("torch.onnx", "onnxscript"):  # they list torchvision's operators, and what they didn't fold
        logging.getLogger(library).setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Graph(model, false_alarm).eval(),
            kwargs={"feed": feed},
            input_names=list(feed),
            output_names=OUTPUTS + OBJECT_OUTPUTS * card.finds_things,
            dynamic_shapes={"feed": {name: {0: sizes[_rows_of(name)]} for name in feed}},
            opset_version=OPSET,
            optimize=False,  # it takes long, and runtimes optimise as they load
            verbose=False,
        )
    assert program is not None
    from onnxscript import optimizer

    # ONNX Runtime would warn of each constant that it can't fold itself.
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    graph = program.model.graph
    # The tracer's notes hold stack traces, with paths on this machine.
    graph.metadata_props.clear()
    for node in graph.all_nodes():
        node.metadata_props.clear()
    program.model.metadata_props.update({METADATA_KEY: preprocessor.model_dump_json()})
    program.model.doc_string = "\n".join((*card.credits, *card.limits))
    with whole_file(path, overwrite) as draft:
        draft.write_bytes(program.model_proto.SerializeToString())
