"""Runs an exported model in ONNX Runtime, with no PyTorch."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.errors import ModelError
from protopoint.export.feed import METADATA_KEY, Preprocessor
from protopoint.ops.heights import with_measured_bands
from protopoint.segment.wholes import judged
from protopoint.unknown.calibration import DEFAULT_METHOD, VoxelScores, markable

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
        settings, xyz, seen = self.preprocessor, cloud.metres(), []
        classes, kin = settings.classes, settings.classes.kin(bool(settings.vegetation_heights))
        nearest, marked = np.full(len(cloud), classes.unknown_code, np.int32), np.ones(len(cloud), bool)
        scores = np.full(len(cloud), np.nan, np.float32)
        for rows, inputs in settings.feeds(cloud, tile_size):
            label, codes, own, *judging = self.session.run(None, inputs)
            things = kin.take(classes.encode(codes)), inputs["voxel_of"], inputs["parents_0"], inputs["neighbours_1"]
            if len(judging) == 1:  # an older export, which has no masks, and a score of 0 on exempt points
                judging += [own == 0, own != judging[0]]
            if settings.calibration:
                seen.append((rows, judging, things))
            if settings.vegetation_heights:
                codes = with_measured_bands(codes, xyz, rows, settings.vegetation_heights, settings.voxel_size)
            nearest[rows], marked[rows], scores[rows] = codes, label == classes.unknown_code, own
        if settings.calibration:  # the graph judges each point alone
            voxels = [VoxelScores.of(raw, markable(*masks), things[1]) for _, (raw, *masks), things in seen]
            threshold = settings.calibration.scan_threshold(voxels, DEFAULT_METHOD, settings.false_alarm)
            for rows, (raw, exempt, taught), things in seen:
                scores[rows], marked[rows] = judged(threshold, raw, exempt, taught, *things)
        written = np.array(classes.written_codes, np.int32).take(classes.encode(nearest))
        return Labels(np.where(marked, np.int32(classes.unknown_code), written), nearest, scores)
