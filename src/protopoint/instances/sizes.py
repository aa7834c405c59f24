"""What the training data says of each class's objects."""

from pydantic import Field

from protopoint.settings import Settings


class ObjectSize(Settings):
    radius: float = Field(gt=0)  # metres: the median object's root mean square distance from its centre
    link: float = Field(gt=0)  # metres: the cell of connected components
    fewest_voxels: float = Field(ge=0)  # a smaller group is no object
    learnt: bool = False  # the labels had ids for this class

    @staticmethod
    def of_unknown(voxel_size: float) -> "ObjectSize":
        return ObjectSize(radius=4 * voxel_size, link=2 * voxel_size, fewest_voxels=12)
