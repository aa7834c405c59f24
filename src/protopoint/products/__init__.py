"""What a surveyor delivers beside the labels: rasters, heights, and a report."""
