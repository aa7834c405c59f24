"""The other documented name of `protopoint.write_objects`."""

from protopoint import write_objects

__all__ = ["write_objects"]
