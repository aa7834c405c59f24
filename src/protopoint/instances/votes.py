"""What each voxel of a thing says of its object. A vote is a row of numbers, and these are its columns.

Lengths are in voxels. Two voxels are of one object if they put its centre in the same place and give the same
signature. How near counts as the same is the vote's `width`, which the network draws to suit each object.
"""

from pydantic import Field

from protopoint.support.settings import Settings

CENTRE = slice(0, 3)  # the network gives it from the voxel's own place
SIGNATURE = slice(3, 9)  # tells apart things with one centre, such as a chair and the cushion on it
WIDTH = 3  # the signature's first column: the logarithm of the vote's width
KEY = slice(0, 9)  # centre and signature, which Eq. 1 compares
RADIUS = 9  # the logarithm of the object's root mean square distance from its centre
THING = 10  # log odds that the voxel holds a part of any thing
SURE = 11  # log odds that the vote goes to the right object
CUT = slice(12, 16)  # a plane that parts the thing's points in the voxel from the surface's
CUT_GAIN = 4.0  # of a point's place in its voxel, as that plane reads it
LOOK = slice(16, 48)  # its mean over an object is that object's embedding
COLUMNS = 48
EMBEDDING = 32


class ObjectSettings(Settings):
    learn: bool = True  # from the labels' ids or the start model; else objects are connected components
    prototypes: int = Field(15, ge=1, le=64)  # T
    per_crop: int = Field(32, ge=1, le=1000)  # O: objects in a training crop's Eq. 1
    kappa: float = Field(0.05, ge=0.02)
    tau: float = Field(0.1, gt=0)
    assign: bool = True  # Eq. 1 at inference; off, the seeds are the objects
    levels: int = Field(4, ge=1, le=7)  # of the backbone, that the votes are read from
    width: int = Field(64, ge=16, le=512)
    thing_weight: float = Field(1.0, ge=0)
    offset_weight: float = Field(0.5, ge=0)
    prototype_weight: float = Field(0.2, ge=0)
    kind_weight: float = Field(0.12, ge=0)
    by_class: bool = False  # as in formats 2 and 3: the votes are bare offsets, in radii of the point's class
