"""The table of commands."""

import signal
from functools import partial
from types import FrameType

import typer

from protopoint.cli.demo import demo
from protopoint.cli.evaluate import evaluate
from protopoint.cli.explain import explain
from protopoint.cli.export import export
from protopoint.cli.info import info
from protopoint.cli.segment import segment
from protopoint.cli.simulate import simulate
from protopoint.cli.teach import teach
from protopoint.cli.train import train
from protopoint.cli.view import view


def _as_ctrl_c(number: int, frame: FrameType | None) -> None:
    handler = signal.getsignal(signal.SIGINT)  # training has its own; a background job has none
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


def _stop_gently(context: typer.Context) -> None:
    """A scheduler's SIGTERM or a closed terminal stops a command as Ctrl-C does: drafts go, and work is saved."""
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            context.call_on_close(partial(signal.signal, number, signal.signal(number, _as_ctrl_c)))


app = typer.Typer(
    callback=_stop_gently,
    help="Label every point of a 3D scan with a class and an object, flag the unknown, and show why. "
    "Start with: protopoint demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, segment, train, evaluate, explain, teach, view, info, export, simulate):
    app.command(no_args_is_help=command is not demo)(command)
