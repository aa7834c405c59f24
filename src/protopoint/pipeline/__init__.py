"""Files to files: streaming, surveys of many tiles, Ray."""

from protopoint.pipeline.run import segment_files
from protopoint.pipeline.summary import Summary

__all__ = ["Summary", "segment_files"]
