"""A model, or files that any tool labelled, against the truth."""

from protopoint.evaluation.report import write_report
from protopoint.evaluation.run import PerScanApf, evaluate, evaluate_predictions
from protopoint.evaluation.scores import ScanScores, Scores
