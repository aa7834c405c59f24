"""What a surveyor delivers beside the labels: rasters, heights, the table of objects with outlines, and a report."""
