"""Plumbing that knows nothing of points: threads, temporary files, settings and text."""
