"""Point clouds to and from files. `formats.py` lists the formats; each has its own module."""

from protopoint.io.files import find_clouds, output_name
from protopoint.io.formats import check_writable, open_writer, read, read_chunks, write
from protopoint.io.options import ReadOptions
from protopoint.io.relabel import attributes_to_cache, write_labelled
from protopoint.io.summary import CloudInfo, describe
