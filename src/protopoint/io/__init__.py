"""Point clouds to and from files. `formats.py` lists the formats; each has its own module."""

from .files import find_clouds, output_name
from .formats import check_writable, open_writer, read, read_chunks, write
from .options import ReadOptions
from .predictions import Predictions, read_result
from .summary import Summary, describe

__all__ = [
    "Predictions",
    "ReadOptions",
    "Summary",
    "check_writable",
    "describe",
    "find_clouds",
    "open_writer",
    "output_name",
    "read",
    "read_chunks",
    "read_result",
    "write",
]
