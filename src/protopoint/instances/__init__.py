"""Grouping points into objects."""
