"""Scores of how unfamiliar a point is, and their calibration."""
