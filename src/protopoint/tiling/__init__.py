"""Cutting a cloud into overlapping tiles, and joining their objects."""
