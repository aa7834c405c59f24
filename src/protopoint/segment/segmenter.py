"""The labeller that runs a PyTorch network."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

import numpy as np
import torch
from numpy import ndarray

from protopoint import ops
from protopoint.errors import DataError
from protopoint.network import Network, Wanted
from protopoint.network.card import Card
from protopoint.network.devices import torch_threads
from protopoint.segment.labeller import Labeller
from protopoint.segment.labels import Rules
from protopoint.segment.options import SegmentOptions
from protopoint.segment.predict import predict, tiles_per_call
from protopoint.segment.prediction import Prediction
from protopoint.segment.records import ReceptiveField
from protopoint.segment.tiles import Tile, smaller_tiles
from protopoint.support.threads import R, T, thread_count
from protopoint.vocabulary.points import Points, turning


class Segmenter(Labeller):
    """A network, with the options of one run."""

    def __init__(self, card: Card, network: Network, options: SegmentOptions) -> None:
        self.card, self.network = card, network
        bands = card.classes.vegetation_bands(options.vegetation_heights or card.vegetation_heights)
        kin, freeze = network.kin.cpu().numpy(), tuple(options.freeze)
        rules = Rules(card.classes, card.calibration, card.voxel_size, kin, bands, card.lessons_overrule_bands, freeze)
        method, objects = network.unknown_method(options.unknown_method), card.object_rules
        if options.objects or objects.finds_things:
            rules = replace(rules, objects=objects, gives_ids=options.objects)
        receptive_field = ReceptiveField(card.voxel_size, card.wide_context, card.by_storey)
        super().__init__(replace(rules, method=method), receptive_field, card.attributes, options)

        needs_scores = options.probabilities or options.votes > 1 or bool(rules.frozen.any())
        self.wanted = Wanted(method, rules.objects is not None, needs_scores, options.embeddings)
        widths = {"probabilities": len(card.classes), "embeddings": network.width}
        self.details = {name: width for name, width in widths.items() if getattr(options, name)}

    def threads(self) -> AbstractContextManager[None]:
        return torch_threads(thread_count() if self.network.backbone.uses_torch_threads else 1)

    def run(self, job: Callable[[T], R], items: list[T]) -> Iterator[R]:
        """A backbone with threads of its own gets all of them for each item."""
        in_turn = self.network.backbone.uses_torch_threads and self.network.device.type == "cpu"
        return map(job, items) if in_turn else super().run(job, items)

    def tiles_per_call(self, sizes: Sequence[int]) -> int:
        return tiles_per_call(self.network, sizes)

    def predict(self, tiles: Sequence[tuple[Points, Tile | None]]) -> list[list[Prediction]]:
        """Tiles that overflow a GPU go one at a time, and then in smaller parts."""
        with suppress(torch.OutOfMemoryError):  # leaving the block frees what the attempt held
            found = predict(self.network, tiles, self.wanted, self.band)
            return [[self._with_views(one, points)] for one, (points, _) in zip(found, tiles, strict=True)]
        if len(tiles) > 1:
            return [self.predict([tile])[0] for tile in tiles]
        [(points, tile)] = tiles
        if not (parts := smaller_tiles(points.xyz, self.card.voxel_size, tile)):
            raise DataError(f"{self.network.device}: out of memory even on the smallest tile; use --device cpu")
        predictions = []
        for part, rows in parts:
            [found_in_part] = self.predict([(points.take(rows), part)])
            predictions += [one.among(rows) for one in found_in_part]
        return [predictions]

    def _with_views(self, found: Prediction, points: Points) -> Prediction:
        """With the mean over the views that `votes` asks for, and the probabilities if they are wanted."""
        views = self.options.votes
        if views == 1 and not self.options.probabilities:
            return found
        others = (self._from_another_view(points, found.rows, view) for view in range(1, views))
        probabilities = sum(others, torch.as_tensor(found.class_scores).softmax(1)) / views
        if self.options.probabilities:
            found = replace(found, details=found.details | {"probabilities": probabilities.numpy()})
        if views == 1:
            return found
        scores = probabilities.clamp_min(1e-30).log()
        nearest, margin = ops.top_two(scores.T.contiguous(), torch.from_numpy(self.rules.kin))
        return replace(found, nearest=nearest.numpy(), margin=margin.numpy(), class_scores=scores.numpy())

    def _from_another_view(self, points: Points, rows: ndarray, view: int) -> torch.Tensor:
        """(rows, C) class probabilities of the points turned, mirrored, scaled and shifted."""
        matrix = turning(view * np.pi / 2) * [[(-1) ** (view // 4)], [1], [1]] * (1, 1.05, 0.95)[view // 8 % 3]
        inputs = self.network.prepare(points.moved(matrix, view * np.array([5.37, 3.61, 2.29]) * self.card.voxel_size))
        return self.network.infer(inputs, inputs.entries_of(rows), Wanted(class_scores=True)).class_scores.softmax(1)
