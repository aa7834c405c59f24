"""The named kinds of object out of doors. A kind's number is its place in the table, from 1.

Add new names at the end, so that the others keep their numbers.
"""

OUTDOOR = (
    # Cars
    "city car", "hatchback", "saloon", "estate", "off-roader", "people carrier", "van", "sports car", "pick-up",
    # Trucks, by their loads
    "box truck", "flat truck", "tank truck", "van truck",
    "bicycle", "person", "cyclist",
    # Poles and signs
    "lamp", "sign post", "bollard", "sign", "large sign", "traffic light",
    # Things of no class
    "box on a pole", "tree stakes",
    "cone", "barrel", "barricade", "beacon", "concrete barrier", "A-frame sign", "warning triangle",
    "wheelie bin", "litter bin", "dumpster", "carton", "bag", "pallet", "tyre", "rock", "log", "rubble",
    "bench", "hydrant", "cabinet", "mailbox", "parking meter", "newspaper box", "planter", "bike rack",
    "table", "chair", "pram", "trolley", "dog",
    # Oddities
    "heap", "rings", "coil", "beast", "sails", "star", "totem", "aircraft", "turbine", "balloons",
    # Buildings, most of them by their roofs
    "gable", "hipped", "flat", "mansard", "lean-to", "saw-tooth", "spans", "vaulted", "silo", "greenhouse", "tank",
    "canopy",
    # Trees
    "broadleaf", "leafless", "spruce", "young conifer", "pine", "poplar", "rainforest", "scrub", "thicket", "evergreen",
    "old growth", "gum", "palm",
    # Railways, fields, yards and water
    "train", "railway mast", "bale", "container", "solar table", "boat",
    "bus", "motorcycle", "scooter", "utility pole", "signal pole", "shelter", "low bench", "booth", "stand",
)  # fmt: skip
