"""LAS 1.0 to 1.4, LAZ and COPC, a chunk at a time. laspy describes the point formats; lazrs compresses."""

from protopoint.io.las.copc import CopcWriter
from protopoint.io.las.reader import read_chunks
from protopoint.io.las.writer import Writer

__all__ = ["CopcWriter", "Writer", "read_chunks"]
