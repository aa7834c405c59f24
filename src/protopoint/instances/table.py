"""The other documented name of `protopoint.object_table`."""

from protopoint import object_table

__all__ = ["object_table"]
