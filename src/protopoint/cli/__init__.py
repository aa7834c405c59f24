"""The `protopoint` command: parse, call, print. Commands import as they run, so that help is quick."""

import gc
import sys
import time

STARTED = time.monotonic()


def main() -> None:
    from protopoint.cli.app import app
    from protopoint.cli.console import show_log
    from protopoint.errors import ProtopointError

    # Importing PyTorch makes a million objects that the collector would keep walking.
    gc.set_threshold(200_000)
    show_log()
    try:
        app(prog_name="protopoint")
    except ProtopointError as error:
        sys.exit(f"Error: {error}")
    finally:
        if "triton" not in sys.modules:  # its bindings would report every frozen object as a leak
            gc.freeze()
