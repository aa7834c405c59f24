"""Trains the classifier of a scan's kind, unit and up direction, on simulation alone."""
