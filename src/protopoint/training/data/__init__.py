"""From labelled scans to batches."""
