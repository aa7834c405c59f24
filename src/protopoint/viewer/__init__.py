"""A scan in the browser: look, ask why, label, learn."""

from protopoint.viewer.server import Viewer, listen
from protopoint.viewer.session import Session
