"""The named kinds of things indoors: the nouns by which one would ask for more of the like."""

from enum import IntEnum, auto


class Kind(IntEnum):
    SURFACE = 0

    # Built in, or on walls and ceilings
    DOOR = auto()
    WINDOW = auto()
    CURTAIN = auto()
    SHOWER_CURTAIN = auto()
    BOARD = auto()
    PICTURE = auto()
    PINBOARD = auto()
    NOTICE = auto()
    MIRROR = auto()
    WALL_FITTING = auto()
    DISPENSER = auto()
    RADIATOR = auto()
    PIPE = auto()
    VENT = auto()
    CEILING_LIGHT = auto()

    # Seats and beds
    CHAIR = auto()
    OFFICE_CHAIR = auto()
    ARMCHAIR = auto()
    STOOL = auto()
    OTTOMAN = auto()
    SOFA = auto()
    BED = auto()
    PILLOW = auto()

    # Tables
    DESK = auto()
    DINING_TABLE = auto()
    COFFEE_TABLE = auto()
    END_TABLE = auto()
    TABLE = auto()
    COUNTER = auto()

    # Storage
    SHELF = auto()
    CABINET = auto()
    FILING_CABINET = auto()
    KITCHEN_CABINET = auto()
    BATHROOM_CABINET = auto()
    NIGHTSTAND = auto()
    DRESSER = auto()
    WARDROBE = auto()
    TELEVISION_STAND = auto()

    # Washrooms
    TOILET = auto()
    URINAL = auto()
    SINK = auto()
    BATHTUB = auto()
    TOWEL = auto()
    TOILET_ROLL = auto()

    # Appliances
    FRIDGE = auto()
    STOVE = auto()
    COOKER_HOOD = auto()
    DISHWASHER = auto()
    WASHING_MACHINE = auto()
    MICROWAVE = auto()
    KETTLE = auto()
    TOASTER = auto()
    COFFEE_MACHINE = auto()

    # Devices
    TELEVISION = auto()
    MONITOR = auto()
    KEYBOARD = auto()
    COMPUTER = auto()
    LAPTOP = auto()
    PRINTER = auto()
    COPIER = auto()
    LAMP = auto()
    FAN = auto()

    # Belongings
    BOX = auto()
    BIN = auto()
    LAUNDRY_BASKET = auto()
    BAG = auto()
    BACKPACK = auto()
    SUITCASE = auto()
    SHOES = auto()
    CLOTHES = auto()
    BOTTLE = auto()
    CUP = auto()
    BOWL = auto()
    POT = auto()
    PILE = auto()

    # All else
    PLANT = auto()
    GUITAR = auto()
    PANEL = auto()
    PERSON = auto()
    JUMBLE = auto()
    CONTRAPTION = auto()
    DOOR_FRAME = auto()
