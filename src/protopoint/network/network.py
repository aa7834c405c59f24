"""The network, and the one pass through it."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from protopoint import ops
from protopoint.backbones import Backbone, PointRefiner
from protopoint.backbones.probe import ancestry
from protopoint.errors import ModelError, SettingError
from protopoint.instances.branch import ObjectBranch, with_odds
from protopoint.network.card import Card
from protopoint.network.lessons import Lessons
from protopoint.network.outputs import Outputs, Wanted
from protopoint.network.stored_names import keep_stored_names
from protopoint.ops.device import RawTiles, TileBatch, scene_of
from protopoint.ops.inputs import POINT_INPUTS, Inputs, voxel_inputs
from protopoint.ops.scene import Scene, in_cached_parts, started, transfer
from protopoint.unknown.calibration import DEFAULT_METHOD
from protopoint.unknown.score import UnknownScore
from protopoint.vocabulary.points import Points

CPU = torch.device("cpu")
_TRAINED_WITH = {
    DEFAULT_METHOD: "the default recipe",
    "apf": "--set head.name=apf",
    "real": "--set head.name=real",
    "dmlnet": "--set head.name=dmlnet",
    "mc-dropout": "--set head.name=linear --set head.dropout=0.2",
}


class Network(nn.Module):
    kin: Tensor  # (C,) the same for classes between which a measurement decides
    voting: Tensor  # (C,) whether the class's objects are found by votes
    always_known: Tensor  # (C,)

    def __init__(self, card: Card, backbone: Backbone | None = None) -> None:
        super().__init__()
        parts, classes = card.architecture, card.classes
        self.voxel_size, self.wide_context, self.by_storey = card.voxel_size, card.wide_context, card.by_storey
        self.backbone = parts.backbone.build(voxel_inputs(card.wide_context)) if backbone is None else backbone
        widths = self.backbone.widths
        self.refiner = PointRefiner(POINT_INPUTS, widths[0])
        self.lessons = Lessons(card, widths)
        self.width = widths[0] + self.lessons.width  # of an embedding
        self.head = parts.head.build(self.width, card.counts)
        self.objects = ObjectBranch(widths, parts.objects) if card.learns_objects else None
        self.unknown_score = None
        if self.head.unit_prototypes() is not None:
            trained_shares = card.shares[: len(classes) - card.taught_classes]
            self.unknown_score = UnknownScore(widths, parts.head.counts(trained_shares))
        voting = [name in card.objects and card.objects[name].votes for name in classes.names]
        self.register_buffer("kin", torch.from_numpy(classes.kin(bool(card.vegetation_heights))), persistent=False)
        self.register_buffer("voting", torch.tensor(voting), persistent=False)
        self.register_buffer("always_known", torch.tensor(np.isin(classes.codes, card.always_known)), persistent=False)
        keep_stored_names(self)

    def forward(self, scene: Scene, wanted: Wanted, voters: Tensor | None = None) -> Outputs:
        """`voters` are by default the voxels of things, and those with a point of a class that votes."""
        # Voxels: features on each level of the pyramid
        levels = self.backbone(scene.inputs, scene.pyramid)

        # Unknowns: how unlike the training data each voxel's surroundings are
        unknowns = None
        if wanted.unknown == DEFAULT_METHOD and self.unknown_score is not None:
            unknowns = started(partial(self.unknown_score, levels, scene.pyramid, self.refiner), levels[0])

        # Points: an embedding each, which takes the class of its most similar prototype
        found = Outputs.join(scene.for_points(partial(self._answer_points, wanted, levels[0])))

        # Objects: where each voxel puts its object's centre, and what that object looks like
        if wanted.votes:
            found = self._with_votes(found, levels, scene, voters)

        voxel_scores: Any = None
        if unknowns:
            voxel_scores = unknowns()
            unknown_score = voxel_scores.index_select(0, scene.voxel_of)
            found = replace(found, unknown_score=unknown_score, exempt=self._is_always_known(found.nearest))
        return replace(found, levels=levels, voxel_scores=voxel_scores) if wanted.levels else found

    def answer(self, scene: Scene, wanted: Wanted) -> Outputs:
        """`forward`, and then the lessons of a model that was taught."""
        if not self.lessons:
            return self(scene, wanted)
        before = self(scene, Wanted(DEFAULT_METHOD, levels=True))
        found = self.lessons(before, scene, self.refiner, partial(self._classify, wanted=wanted))
        if wanted.unknown == DEFAULT_METHOD:
            exempt = self._is_always_known(found.nearest) | found.taught
            found = replace(found, unknown_score=before.unknown_score, exempt=exempt)
        if wanted.votes:  # by the classes that the lessons have left
            found = self._with_votes(found, before.levels, scene)
        return replace(found, levels=before.levels) if wanted.levels else found

    def _answer_points(self, wanted: Wanted, features: Tensor, voxel_of: Tensor, point_inputs: Tensor) -> Outputs:
        embed = partial(self.refiner, features, voxel_of, point_inputs)
        if self.training:  # the head's loss does its own comparing
            return Outputs(embeddings=embed().float())
        if (prototypes := self.head.cosine_prototypes()) is None:
            return self._classify(embed().float(), wanted)

        # One kernel gives the class and its margin, which are then the same whatever else is wanted.
        nearest, margin = ops.classify(features, voxel_of, point_inputs, self.refiner.weights, *prototypes, self.kin)
        if wanted.embeddings or wanted.class_scores or wanted.unknown not in (None, DEFAULT_METHOD):
            return replace(self._classify(embed().float(), wanted), nearest=nearest, margin=margin)
        return Outputs(nearest, margin)

    def _classify(self, embeddings: Tensor, wanted: Wanted) -> Outputs:
        """What the head makes of these points."""
        scores = self.head.class_scores(embeddings)
        found = Outputs(*ops.top_two(scores, self.kin))
        if wanted.unknown and wanted.unknown != DEFAULT_METHOD:
            unknown_score = self.head.unknown_scores()[wanted.unknown](embeddings, scores)
            exempt = torch.zeros_like(unknown_score, dtype=torch.bool)
            found = replace(found, unknown_score=unknown_score, exempt=exempt)
        if wanted.class_scores:
            found = replace(found, class_scores=scores.T)
        return replace(found, embeddings=embeddings) if wanted.embeddings else found

    def _is_always_known(self, nearest: Tensor) -> Tensor:
        return self.always_known.index_select(0, nearest.int())

    def _with_votes(self, found: Outputs, levels: list[Tensor], scene: Scene, voters: Tensor | None = None) -> Outputs:
        if self.objects is None:
            return found
        branch, finest = self.objects, levels[0]
        vote = partial(branch, finest, branch.context(levels, scene.pyramid), scene.pyramid)
        if voters is not None:
            return replace(found, things=branch.things(finest), voters=voters, votes=vote(voters))
        voters_beside = partial(ops.voxels_with, self.voting, found.nearest, scene.voxel_of)
        if branch.settings.by_class:
            voters = voters_beside(finest.new_zeros(len(finest), dtype=torch.bool))
            return replace(found, voters=voters, votes=in_cached_parts(vote, voters))

        # One voxel in each cell of level 2 votes whatever it is, so that any object has an embedding.
        things, children = in_cached_parts(branch.things, finest), scene.pyramid.children
        samples = children[0].table.index_select(0, children[1].table.amax(1)).amax(1)
        voters = voters_beside((things > 0).index_fill(0, samples.long(), True))
        votes = in_cached_parts(lambda some: with_odds(vote(some), things.index_select(0, some)), voters)
        return replace(found, voters=voters, votes=votes)

    @property
    def device(self) -> torch.device:
        return self.kin.device

    def prepare(self, points: Points) -> Inputs:
        inputs = Inputs.build(points, self.voxel_size, self.backbone.levels, self.wide_context)
        return inputs.with_shapes() if self.lessons.reads_shapes else inputs

    @torch.no_grad()
    def infer(self, inputs: Inputs, entries: np.ndarray, wanted: Wanted) -> Outputs:
        """One copy to the device, and one back."""
        return transfer(self.answer(Scene.of(inputs, entries, self.device), wanted), CPU)

    @torch.no_grad()
    def infer_raw(self, raw: RawTiles, wanted: Wanted) -> tuple[TileBatch, Outputs]:
        """As `prepare` and `infer`, but all on the device. It can't give the shapes that some lessons read."""
        scene, batch = scene_of(transfer(raw, self.device), self.backbone.levels, self.wide_context)
        batch, found = transfer(cast(Any, [batch, self.answer(scene, wanted)]), CPU)
        return batch, found

    @torch.no_grad()
    def features(self, inputs: Inputs, entries: np.ndarray, with_shapes: bool = True) -> Tensor:
        """What a lesson reads, on the CPU: a point's voxel and its ancestors, its unit embedding, and its shapes."""
        scene = Scene.of(inputs.with_shapes() if with_shapes else inputs, entries, self.device)
        found = self(scene, Wanted(embeddings=True, levels=True))
        unit = functional.normalize(found.embeddings, dim=1)
        parts = [ancestry(found.levels, scene.pyramid, scene.voxel_of), unit]
        if with_shapes and scene.shapes:
            parts.append(scene.shapes[0].index_select(0, scene.pyramid.parent_of(0).index_select(0, scene.voxel_of)))
        return torch.cat(parts, dim=1).cpu()

    def unknown_methods(self) -> list[str]:
        """The model's own comes first."""
        return [DEFAULT_METHOD] * (self.unknown_score is not None) + list(self.head.unknown_scores())

    def unknown_method(self, name: str | None) -> str:
        name, own = (name or "default").lower().replace("_", "-"), self.unknown_methods()
        if name in ("default", *own):
            return own[0] if name == "default" else name
        if name not in _TRAINED_WITH:
            choices = ", ".join(_TRAINED_WITH)
            raise SettingError(f"no unknown method is called {name}; choose from default, {choices}, maxlogit, msp")
        advice = f"train one that can with {_TRAINED_WITH[name]}"
        raise ModelError(f"this model can't give the {name} score, only {', '.join(own)}; {advice}")
