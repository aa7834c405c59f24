"""Files to files: streaming, surveys of many tiles, Ray. `run.segment_files` is the way in."""
