"""Everything in a model that holds tensors, and the one pass through it."""

from dataclasses import dataclass, fields
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from protopoint import ops
from protopoint.backbones import Backbone, PointRefiner
from protopoint.backbones.probe import LEVELS, Probe, ancestry
from protopoint.card import Card
from protopoint.errors import ModelError, SettingError
from protopoint.instances.branch import ObjectBranch
from protopoint.ops import shapes
from protopoint.ops.inputs import POINT_INPUTS, Inputs, voxel_inputs
from protopoint.ops.scene import Scene, transfer
from protopoint.points import Points
from protopoint.unknown.calibration import DEFAULT_METHOD
from protopoint.unknown.score import UnknownScore

CPU = torch.device("cpu")
_LESSON_DIMENSIONS = 16  # are added at a time, which keeps the embedding's width one that the kernels take
_FULL_STRENGTH = 4.0  # of a lesson, against the unit length of the rest of the embedding
_TAUGHT_STRENGTH = 0.5
_SUREST = (-4.0, 6.0)  # log odds that count around a voxel
_SPREADING_STEPS = 30
_TRAINED_WITH = {
    DEFAULT_METHOD: "the default recipe",
    "apf": "--set head.name=apf",
    "real": "--set head.name=real",
    "dmlnet": "--set head.name=dmlnet",
    "mc-dropout": "--set head.name=linear --set head.dropout=0.2",
}
_STORED_NAMES = {"unknown_score.": "familiarity."}  # of modules that model files know by another name


def _rename(state: dict[str, Tensor], old: str, new: str) -> None:
    for key in [key for key in state if key.startswith(old)]:
        state[new + key.removeprefix(old)] = state.pop(key)


def _to_stored_names(network: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, stored in _STORED_NAMES.items():
        _rename(state, prefix + name, prefix + stored)


def _from_stored_names(network: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, stored in _STORED_NAMES.items():
        _rename(state, prefix + stored, prefix + name)


@dataclass(frozen=True)
class Wanted:
    """What `forward` should give beside each point's class."""

    unknown: str | None = None  # the name of a score
    votes: bool = False
    class_scores: bool = False
    embeddings: bool = False
    levels: bool = False


@dataclass(frozen=True)
class Outputs:
    """What was not wanted is None."""

    nearest: Tensor  # (N,) int16: the best class
    margin: Tensor  # (N,) its lead over the runner-up
    unknown_score: Tensor  # (N,)
    exempt: Tensor  # (N,) bool, with the score: the point is never unknown, by its class or by a lesson
    class_scores: Tensor  # (N, C) logits
    embeddings: Tensor  # (N, D)
    taught: Tensor  # (N,) bool: a lesson has given the class; None without lessons
    voters: Tensor  # (M,) the voxels that vote for an object, in order
    votes: Tensor  # (M, 16)
    levels: list[Tensor]


class Network(nn.Module):
    kin: Tensor  # (C,) the same for classes between which a measurement decides
    voting: Tensor  # (C,) whether the class's objects are found by votes
    always_known: Tensor  # (C,)

    def __init__(self, card: Card, backbone: Backbone | None = None) -> None:
        super().__init__()
        parts, classes = card.architecture, card.classes
        self.voxel_size, self.wide_context = card.voxel_size, card.wide_context
        self.backbone = parts.backbone.build(voxel_inputs(card.wide_context)) if backbone is None else backbone
        widths = self.backbone.widths
        self.refiner = PointRefiner(POINT_INPUTS, widths[0])
        self.lessons = nn.ModuleList(self.new_lesson(n >= card.shapeless_lessons) for n in range(card.lessons))
        self.reads_shapes = card.lessons > card.shapeless_lessons
        self.blends = card.blends
        self.spare = -card.lessons % _LESSON_DIMENSIONS
        self.width = widths[0] + card.lessons + self.spare  # of an embedding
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
        self.register_state_dict_post_hook(_to_stored_names)
        self.register_load_state_dict_pre_hook(_from_stored_names)

    def forward(self, scene: Scene, wanted: Wanted, voters: Tensor | None = None) -> Outputs:
        """`voters` are by default the voxels with a point of a class that votes."""
        # Voxels: features on each level, and what the lessons and the default unknown score read from them
        levels = self.backbone(scene.inputs, scene.pyramid)
        unfamiliar = None
        if self.unknown_score is not None and (wanted.unknown == DEFAULT_METHOD or self.blends):
            unfamiliar = self.unknown_score(levels, scene.pyramid, self.refiner)
        lessons = [self._read_by_lesson(number, levels, scene, unfamiliar) for number in range(len(self.lessons))]

        # Points: an embedding each, which takes the class of its most similar prototype
        def answer(voxel_of: Tensor, point_inputs: Tensor) -> dict[str, Tensor]:
            embeddings = self._with_lessons(self.refiner(levels[0], voxel_of, point_inputs).float(), lessons, voxel_of)
            found = {"embeddings": embeddings} if wanted.embeddings else {}
            if self.training:  # the head's loss does its own comparing
                return found
            scores = self.head.class_scores(embeddings)
            found["nearest"], found["margin"] = ops.top_two(scores, self.kin)
            if self.lessons:
                found["taught"] = embeddings[:, self.backbone.widths[0] :].amax(1) > _TAUGHT_STRENGTH
            if unfamiliar is not None and wanted.unknown == DEFAULT_METHOD:
                found["unknown_score"] = unfamiliar.index_select(0, voxel_of)
                exempt = self.always_known.index_select(0, found["nearest"].int())
                found["exempt"] = exempt | found["taught"] if self.lessons else exempt
            elif wanted.unknown:
                found["unknown_score"] = self.head.unknown_scores()[wanted.unknown](embeddings, scores)
                found["exempt"] = torch.zeros_like(found["nearest"], dtype=torch.bool)
            return found | ({"class_scores": scores.T} if wanted.class_scores else {})

        parts = scene.for_points(answer)
        found: dict[str, Any] = {
            name: torch.cat([part[name] for part in parts]) if parts[1:] else parts[0][name] for name in parts[0]
        }

        # Objects: where each voxel puts its object's centre, and what that object looks like
        if self.objects is not None and wanted.votes:
            if voters is None:
                voters = scene.voxel_of[self.voting.index_select(0, found["nearest"].int())].unique_consecutive()
            found |= {"voters": voters, "votes": self.objects(levels, scene.pyramid, voters)}
        found["levels"] = levels if wanted.levels else None
        return Outputs(*(cast(Any, found.get(field.name)) for field in fields(Outputs)))

    @property
    def device(self) -> torch.device:
        return self.kin.device

    def prepare(self, points: Points) -> Inputs:
        inputs = Inputs.build(points, self.voxel_size, self.backbone.levels, self.wide_context)
        return inputs.with_shapes() if self.reads_shapes else inputs

    @torch.no_grad()
    def infer(self, inputs: Inputs, entries: np.ndarray, wanted: Wanted) -> Outputs:
        """One copy to the device, and one back."""
        return transfer(self(Scene.of(inputs, entries, self.device), wanted), CPU)

    @torch.no_grad()
    def features(self, inputs: Inputs, entries: np.ndarray, with_shapes: bool = True) -> Tensor:
        """What a lesson reads, on the CPU: a point's voxel and its ancestors, its unit embedding, and its shapes."""
        scene = Scene.of(inputs.with_shapes() if with_shapes else inputs, entries, self.device)
        found = self(scene, Wanted(embeddings=True, levels=True))
        unit = functional.normalize(found.embeddings[:, : self.backbone.widths[0]], dim=1)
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

    def new_lesson(self, reads_shapes: bool = True) -> Probe:
        widths = self.backbone.widths
        return Probe(widths[:LEVELS], point_width=widths[0], shapes=shapes.WIDTH * reads_shapes)

    def surroundings(
        self, lesson: Probe, trust: float, context: Tensor, first_level: Tensor, unfamiliar: Tensor, scene: Scene
    ) -> tuple[Tensor, Tensor]:
        """By voxel, what `Blend.added` takes."""
        assert scene.shapes
        odds = lesson(context, functional.normalize(self.refiner.of_voxels(first_level).float(), dim=1))
        pyramid, unfamiliar = scene.pyramid, unfamiliar.clamp(0, 2)
        own = functional.pad((odds.clamp(*_SUREST) + trust * unfamiliar)[:, None], (0, 15), value=1.0)
        sums = ops.convolve(own, pyramid.down(0), own.new_ones(8, 16))
        around = ops.diffuse(sums[:, 0] / sums[:, 1], pyramid.around(1), scene.shapes[1], _SPREADING_STEPS)
        return around.index_select(0, pyramid.parent_of(0)), unfamiliar

    def _read_by_lesson(
        self, number: int, levels: list[Tensor], scene: Scene, unfamiliar: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """For each voxel: what the lesson's probe reads, and the odds that its blend adds."""
        lesson, blend = cast(Probe, self.lessons[number]), self.blends.get(number)
        context = lesson.context(levels, scene.pyramid, scene.shapes[0] if scene.shapes else None)
        if blend is None or unfamiliar is None:
            return context, None
        return context, blend.added(*self.surroundings(lesson, blend.trust, context, levels[0], unfamiliar, scene))

    def _with_lessons(
        self, embeddings: Tensor, contexts: list[tuple[Tensor, Tensor | None]], voxel_of: Tensor
    ) -> Tensor:
        """A lesson is one more dimension, which is 0 except on the taught class. Older prototypes are 0 along it, so
        their order of similarity to any point stays as it was. A later lesson overrules an earlier."""
        if not contexts:
            return embeddings
        unit, strengths = functional.normalize(embeddings, dim=1), []
        free = torch.ones_like(unit[:, :1])
        for number, (context, added) in reversed(list(enumerate(contexts))):
            odds = self.lessons[number](context.index_select(0, voxel_of), unit)[:, None]
            if added is not None:
                odds = (1 - self.blends[number].smoothing) * odds + added.index_select(0, voxel_of)[:, None]
            strengths.append(_FULL_STRENGTH * free * ((odds + 1) / 6).clamp(0, 1))  # starts to win at even odds
            free = free * (strengths[-1] < 1)  # below that it may not win, and must leave the earlier ones whole
        return torch.cat([unit, *reversed(strengths), unit.new_zeros(unit.shape[0], self.spare)], dim=1)
