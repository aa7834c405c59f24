"""The `protopoint` command: parse, call, print. Commands import as they run, so that help is quick."""

import ctypes
import gc
import platform
import sys
from io import TextIOWrapper


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system at once, and each then costs its page faults again.

    One heap lets the threads that label reuse what the threads that read have freed.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_max, arena_max = ctypes.CDLL(None).mallopt, -1, -4, -8
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_max, 0)
        mallopt(arena_max, 1)


def main() -> None:
    from protopoint.cli.app import app
    from protopoint.cli.console import show_log
    from protopoint.errors import ProtopointError
    from protopoint.support.safe_text import printable

    # Importing PyTorch makes a million objects that the collector would keep walking.
    gc.set_threshold(200_000)
    _keep_freed_memory()
    show_log()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # on Windows, a pipe's encoding lacks most letters
    try:
        app(prog_name="protopoint")
    except ProtopointError as error:
        sys.exit(printable(f"Error: {error}"))
    finally:
        if "triton" not in sys.modules:  # its bindings would report every frozen object as a leak
            gc.freeze()
