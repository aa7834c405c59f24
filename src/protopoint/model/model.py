"""A trained model."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from protopoint import io
from protopoint.errors import ModelError
from protopoint.explain.exemplars import Exemplar
from protopoint.explain.explainer import Explainer
from protopoint.explain.explanation import Explanation
from protopoint.explain.gallery import class_table, gallery_page
from protopoint.explain.packing import PackedExemplars, pack
from protopoint.explain.rules import Rule, rules_of
from protopoint.instances.components import components
from protopoint.io.atomic import whole_file
from protopoint.model.choice import ready_model_for
from protopoint.model.ready import locate
from protopoint.model.storage import read_model, write_model
from protopoint.model.verdict import Verdict, levelled
from protopoint.network import Network
from protopoint.network.card import Card
from protopoint.network.devices import choose_device
from protopoint.products.clearance import check_clearance, wire_distances
from protopoint.segment.driver import label_cloud
from protopoint.segment.options import SegmentOptions
from protopoint.segment.segmenter import Segmenter
from protopoint.support.other_threads import blas_threads
from protopoint.support.progress import Report, silent
from protopoint.teach.memory import Memory
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import has_stale_heights
from protopoint.vocabulary.result import Result

if TYPE_CHECKING:
    from protopoint.teach.examples import Example

CloudLike = PointCloud | np.ndarray | str | os.PathLike  # an array is (N, 3), in metres


class Model:
    def __init__(
        self,
        card: Card,
        network: Network,
        exemplars: Sequence[Exemplar] = (),
        memory: Memory | None = None,
        object_exemplars: Sequence[Exemplar] = (),
    ) -> None:
        self.card, self.network, self.memory = card, network.eval(), memory
        self._exemplars, self._object_exemplars = exemplars, object_exemplars
        # Only on a model that `train` has just returned
        self.history: dict[str, list[float]] = {}
        self.interrupted = False

    def __repr__(self) -> str:
        return f"Model({', '.join(self.classes.names)}; {self.card.voxel_size:g} m voxels)"

    def _repr_html_(self) -> str:
        return class_table(self.card, self.rules(), self._exemplars)

    @property
    def classes(self) -> ClassSet:
        return self.card.classes

    def exemplars(self) -> list[Exemplar]:
        """One for each prototype, or none if the model was shared without them."""
        return list(self._exemplars)

    def object_exemplars(self) -> list[Exemplar]:
        """Likewise, the object behind each object prototype."""
        return list(self._object_exemplars)

    def to(self, device: str | torch.device) -> "Model":
        self.network.to(choose_device(device))
        return self

    def segmenter(self, **options: Any) -> Segmenter:
        return Segmenter(self.card, self.network, SegmentOptions(**options))

    @blas_threads(1)
    def segment(
        self,
        cloud: CloudLike,
        *,
        false_alarm: float | None = None,
        unknown_method: str | None = None,
        tile_size: float | None = None,
        objects: bool = True,
        votes: int = 1,
        vegetation_heights: tuple[float, float] | None = None,
        probabilities: bool = False,
        embeddings: bool = False,
        keep_classes: Iterable[int] = (),
        only_unclassified: bool = False,
        freeze: Iterable[int] = (),
        height: bool = False,
        clearance: float | None = None,
        report: Report = silent,
    ) -> Result:
        """Labels every point. `false_alarm` is the share of known points that may be marked unknown: 1% by default."""
        options = SegmentOptions(
            false_alarm=false_alarm,
            unknown_method=unknown_method,
            tile_size=tile_size,
            objects=objects,
            votes=votes,
            vegetation_heights=vegetation_heights,
            probabilities=probabilities,
            embeddings=embeddings,
            keep_classes=keep_classes,
            only_unclassified=only_unclassified,
            freeze=freeze,
        )
        check_clearance(clearance, list(self.card.objects.values()) * objects)
        given = _as_cloud(cloud)
        cloud = self._admit(given)
        result = label_cloud(Segmenter(self.card, self.network, options), cloud, report)
        result.up = None if cloud is given else cloud.up
        if height or has_stale_heights(cloud, self.classes):
            from protopoint.products.rasters import heights_above_ground

            result.height_above_ground = heights_above_ground(cloud, result)
        if clearance:
            result.wire_distance = wire_distances(result.conductors, cloud.positions(), clearance)
        return result

    def _admit(self, cloud: CloudLike) -> PointCloud:
        return levelled(_as_cloud(cloud), self.card.scan_kind)

    def warmup(self, points: int = 150_000) -> None:
        """Loads the kernels and claims memory for scans of about this size, so that the first isn't slow."""
        rng = np.random.default_rng(0)
        side = min(np.sqrt(points / 3), 1000)
        cloud = PointCloud(rng.random((points, 3)) * [side, side, 2] * self.card.voxel_size)
        Verdict.of([cloud])  # what it makes of noise is of no interest
        self.segment(replace(cloud, units="m", up="z"))
        # Noise may hold no object, so the grouping is run by itself.
        few = cloud.xyz[:100]
        components(few, 1.0)
        if self.card.objects:
            codes = self.classes.codes
            self.segment(PointCloud(few, label=np.resize(codes, len(few))), freeze=codes)

    def explain(self, cloud: CloudLike, point: int, **options: Any) -> Explanation:
        """Why this point got its class. It takes `segment`'s `false_alarm`, `unknown_method` and `tile_size`."""
        return self.explainer(cloud, **options).explain(point)

    def explainer(self, cloud: CloudLike, **options: Any) -> Explainer:
        """For asking about many points of one cloud."""
        segmenter = self.segmenter(objects=self.card.finds_things, embeddings=True, **options)
        return Explainer(segmenter, self._exemplars, self._object_exemplars, self._admit(cloud))

    def rules(self) -> list[Rule]:
        """One IF-THEN rule for each class; together they make the model's decisions."""
        return rules_of(self.classes, self.network.head)

    def write_gallery(self, path: str | Path, *, overwrite: bool = False) -> None:
        """One HTML page with every class's prototypes and its rule. Its pictures are of the training scans."""
        with whole_file(path, overwrite) as draft:
            draft.write_text(gallery_page(self.card, self.rules(), self._exemplars, self._object_exemplars), "utf-8")

    def similarities(self, cloud: CloudLike) -> np.ndarray:
        """(prototypes, points): what the rules compare."""
        return self.explainer(cloud).similarities()

    def teach(self, cloud: Any, mask: np.ndarray, name: str, code: int | None = None) -> "Model":
        """A new model in which the points under `mask` are of class `name`. An existing class needs no code."""
        from protopoint.teach.examples import Example

        return self.teach_all([Example(cloud, mask)], self.classes.own_name(name), code)

    def teach_all(self, examples: Sequence["Example"], name: str, code: int | None = None) -> "Model":
        from protopoint.teach.teach import Taught, teach  # it needs much of SciPy, which is slow to import

        examples = [replace(example, cloud=self._admit(example.cloud)) for example in examples]
        parts = Taught(self.card, self.network, self.exemplars(), self.memory, self.object_exemplars())
        return Model(*teach(parts, examples, name, code))

    def save(
        self, path: str | Path, *, overwrite: bool = True, exemplars: bool = True, embed: bool = False
    ) -> Path | None:
        """The model file can be shared. The patches and features of the training scans go to a private file beside it,
        whose path is returned. `exemplars=False` leaves them out, and `embed=True` puts them in the model file.
        """
        public = {f"network.{name}": value for name, value in self.network.state_dict().items()}
        private: dict[str, Tensor] = {}
        for prefix, shown in {"exemplars": self._exemplars, "object_exemplars": self._object_exemplars}.items():
            if exemplars and shown:
                private |= {f"{prefix}.{name}": torch.from_numpy(array) for name, array in pack(shown).items()}
        if exemplars and self.memory:
            private |= {f"memory.{name}": value for name, value in asdict(self.memory).items()}
        if embed:
            public, private = public | private, {}
        return write_model(Path(path), self.card, public, private, overwrite)


def _as_cloud(cloud: CloudLike) -> PointCloud:
    if isinstance(cloud, PointCloud):
        return cloud
    return io.read(Path(cloud)) if isinstance(cloud, str | os.PathLike) else PointCloud(cloud)


def load_for(cloud: CloudLike, device: str | torch.device = "auto") -> Model:
    """The ready model of this scan's kind. A scan of no known kind is refused."""
    return load(ready_model_for([_as_cloud(cloud)]), device)


def load(name: str | Path = "aerial", device: str | torch.device = "auto", backbone: nn.Module | None = None) -> Model:
    """A ready model by name, or a model file. One trained on a `backbone` of your own needs such a module again."""
    path = locate(name)
    card, tensors = read_model(path)

    def part(prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(f"{prefix}."): value for key, value in tensors.items() if key.startswith(f"{prefix}.")}

    def exemplars(prefix: str, owners: Iterable[int]) -> Sequence[Exemplar]:
        arrays = {key: value.numpy() for key, value in part(prefix).items()}
        return PackedExemplars(arrays, [card.classes.names[owner] for owner in owners]) if arrays else []

    try:
        with torch.random.fork_rng([]):
            network = Network(card, None if backbone is None else card.architecture.backbone.around(backbone))
        network.load_state_dict(part("network"))
        memory = Memory(**part("memory")) if part("memory") else None
        of_objects = exemplars("object_exemplars", [one.owner for one in card.catalogue.prototypes])
        model = Model(card, network, exemplars("exemplars", network.head.owners), memory, of_objects)
        whole = set(network.unknown_methods()) <= set(card.calibration.thresholds)
    except (RuntimeError, ValueError, KeyError, TypeError):
        whole = False
    if not whole:
        raise ModelError(
            f"{path}: its tensors don't match "
            + ("its metadata; it is damaged" if backbone is None else "that backbone")
        )
    return model.to(device)
