"""Labelled scans to train and score on: files, folders, and three benchmarks as downloaded."""

from .dataset import Dataset, Scan
from .discovery import open_dataset

__all__ = ["Dataset", "Scan", "open_dataset"]
