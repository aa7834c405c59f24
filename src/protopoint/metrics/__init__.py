"""Scores by the official evaluators' conventions. Each meter takes scans one by one, in bounded memory.

Classes are indices; a negative one is no class. Scores are percentages, and None where undefined.
"""

from protopoint.metrics.coverage import CoverageMeter, CoverageScores
from protopoint.metrics.object_precision import ObjectPrecisionMeter, ObjectPrecisionScores
from protopoint.metrics.open_set import OpenSetMeter, OpenSetScores
from protopoint.metrics.overlaps import Overlaps
from protopoint.metrics.panoptic import PanopticMeter, PanopticScores
from protopoint.metrics.semantic import CalibrationMeter, CalibrationScores, SemanticMeter, SemanticScores
from protopoint.metrics.terrain_error import TerrainMeter, TerrainScores
