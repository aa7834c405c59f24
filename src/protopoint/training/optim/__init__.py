"""Gradient descent within a budget."""
