"""What every other part speaks of: clouds, their frames and classes, and results."""
