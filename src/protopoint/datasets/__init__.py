"""Labelled scans to train and score on: files, folders, and three benchmarks as downloaded."""

from .dataset import Dataset, Scan
from .discovery import find_scans, open_dataset
from .submission import write_submission

__all__ = ["Dataset", "Scan", "find_scans", "open_dataset", "write_submission"]
