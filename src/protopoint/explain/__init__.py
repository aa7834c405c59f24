"""The training points and rules behind an answer."""
