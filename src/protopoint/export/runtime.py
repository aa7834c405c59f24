"""Runs an exported model in ONNX Runtime, with no PyTorch."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.errors import ModelError
from protopoint.export.feed import METADATA_KEY, OUTPUTS, Preprocessor
from protopoint.ops.heights import with_measured_bands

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
        unknown = np.full(len(cloud), self.preprocessor.classes.unknown_code, np.int32)
        labels = Labels(unknown, unknown.copy(), np.full(len(cloud), np.nan, np.float32))
        settings, xyz = self.preprocessor, cloud.metres()
        for rows, inputs in settings.feeds(cloud, tile_size):
            for whole, part in zip(labels, self.session.run(OUTPUTS, inputs), strict=True):
                whole[rows] = part
            if settings.vegetation_heights:
                nearest, label = labels.nearest_class[rows], labels.label[rows]
                banded = with_measured_bands(nearest, xyz, rows, settings.vegetation_heights, settings.voxel_size)
                labels.nearest_class[rows], labels.label[rows] = banded, np.where(label == nearest, banded, label)
        if settings.calibration:  # the graph knows only the usual threshold
            scores, classes = labels.unknown_score, settings.classes
            threshold = settings.calibration.threshold_for(
                scores[~np.isnan(scores)], "familiarity", settings.false_alarm
            )
            known = np.flatnonzero((labels.label == classes.unknown_code) & (scores <= threshold))
            labels.label[known] = np.take(classes.written_codes, classes.encode(labels.nearest_class[known]))
        return labels
