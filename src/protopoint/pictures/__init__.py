"""Pictures of clouds and of training, drawn with no screen and no GPU."""

from protopoint.pictures.curves import plot_curves
from protopoint.pictures.palette import UNKNOWN, class_colours, hex_colour, label_colours, object_colours
from protopoint.pictures.poster import draw_result, save_picture
from protopoint.pictures.render import render
