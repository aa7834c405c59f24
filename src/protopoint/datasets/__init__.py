"""Labelled scans to train and score on: files, folders, and three benchmarks as downloaded."""

from protopoint.datasets.dataset import Dataset, Scan
from protopoint.datasets.discovery import find_scans, open_dataset
from protopoint.datasets.submission import write_submission
