"""Runs an exported model in ONNX Runtime, with no PyTorch."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protopoint.errors import ModelError
from protopoint.export.feed import METADATA_KEY, Preprocessor
from protopoint.segment.driver import label_points
from protopoint.segment.labeller import Labeller
from protopoint.segment.labels import Rules
from protopoint.segment.options import SegmentOptions
from protopoint.segment.prediction import Prediction
from protopoint.segment.tiles import Tile
from protopoint.support.threads import R, T
from protopoint.unknown.calibration import Calibration, Threshold, rounded
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.points import Points

# ONNX Runtime reports its use to Microsoft. Only this, set before it loads, also stops its first event.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as faults

if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
    onnxruntime.disable_telemetry_events()  # for where it was loaded before us, and for Windows' own tracing

_UNREADABLE = (faults.Fail, faults.InvalidArgument, faults.InvalidGraph, faults.InvalidProtobuf, faults.NoSuchFile)


class Labels(NamedTuple):
    """As in `Result`. A point with no position has the unknown code, and a score of NaN."""

    label: np.ndarray
    nearest_class: np.ndarray
    unknown_score: np.ndarray


class OnnxModel:
    """`options`, such as `providers`, go to `onnxruntime.InferenceSession`."""

    def __init__(self, path: str | Path, **options: Any) -> None:
        try:
            self.session = onnxruntime.InferenceSession(path, **options)
            metadata = self.session.get_modelmeta().custom_metadata_map
            self.preprocessor = Preprocessor.model_validate_json(metadata[METADATA_KEY])
        except (*_UNREADABLE, KeyError, ValueError):
            raise ModelError(f"{path}: missing, damaged, or not an ONNX model from protopoint") from None

    def segment(self, cloud: PointCloud, tile_size: float | None = None) -> Labels:
        labeller = _OnnxLabeller(self.session, self.preprocessor, tile_size)
        result = label_points(labeller, self.preprocessor.points_of(cloud))
        return Labels(result.label.astype(np.int32), result.nearest_class.astype(np.int32), result.unknown_score)


class _OnnxLabeller(Labeller):
    def __init__(self, session: Any, settings: Preprocessor, tile_size: float | None) -> None:
        self.session, self.settings = session, settings
        classes, bands = settings.classes, settings.vegetation_heights or ()
        kin, calibration = classes.kin(bool(bands)), settings.calibration or Calibration()
        rules = Rules(classes, calibration, settings.voxel_size, kin, bands, settings.lessons_overrule_bands)
        rules = replace(rules, objects=settings.objects)
        options = SegmentOptions(false_alarm=settings.false_alarm, tile_size=tile_size, objects=False)
        super().__init__(rules, settings.receptive_field, settings.attributes, options)

    def run(self, job: Callable[[T], R], items: list[T]) -> Iterator[R]:
        """ONNX Runtime has threads of its own."""
        return map(job, items)

    def threshold(self, predictions: Iterable[Prediction]) -> Threshold:
        return super().threshold(predictions) if self.settings.calibration else Threshold(0.0, np.inf)

    def predict(self, tiles: Sequence[tuple[Points, Tile | None]]) -> list[list[Prediction]]:
        return [[self._predict(points, tile)] for points, tile in tiles]

    def _predict(self, points: Points, tile: Tile | None) -> Prediction:
        (rows, inputs), voxels, depth = self.settings.feed(points, tile, self.band)
        label, codes, shown, *judging = self.session.run(None, inputs)
        score = judging[0] if judging else shown
        # An older export has no masks, but a score of 0 on exempt points.
        exempt, taught = judging[1:3] or (shown == 0, shown != score)
        nearest = self.rules.classes.encode(codes)
        margin, votes = judging[3:] or (np.zeros(len(rows), np.float32), None)
        found = Prediction(voxels, depth, rows, inputs["voxel_of"], nearest, margin, score, exempt, taught)
        if votes is not None:
            found = replace(found, voters=np.arange(len(votes)), votes=votes)
        if self.settings.calibration:
            return found
        marked = label != np.take(self.rules.classes.written_codes, nearest)
        lowest = rounded(score[marked]).min(initial=np.inf)
        return replace(found, threshold=Threshold(0.0, float(np.nextafter(lowest, np.float32(-np.inf)))))
