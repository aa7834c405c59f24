"""The codes of a survey from the air, and the codes that any kind of scan gives to the shared assets."""

from typing import NamedTuple

GROUND, LOW_VEGETATION, MEDIUM_VEGETATION, VEGETATION, BUILDING, LOW_NOISE, WATER = 2, 3, 4, 5, 6, 7, 9
WIRE, PYLON, BRIDGE, HIGH_NOISE, VEHICLE, FENCE, CLUTTER = 14, 15, 17, 18, 70, 71, 72


class Codes(NamedTuple):
    """By default, a survey's."""

    ground: int = GROUND
    water: int = WATER
    leaves: int = VEGETATION
    trunk: int = VEGETATION
    building: int = BUILDING
    fence: int = FENCE
    car: int = VEHICLE
    truck: int = VEHICLE
    bus: int = VEHICLE
    motorcycle: int = CLUTTER
    bicycle: int = CLUTTER
    person: int = CLUTTER
    pole: int = CLUTTER
    sign: int = CLUTTER
    clutter: int = CLUTTER
    wire: int = WIRE
    pylon: int = PYLON
