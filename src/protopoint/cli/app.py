"""The table of commands."""

import typer

from protopoint.cli.demo import demo
from protopoint.cli.evaluate import evaluate
from protopoint.cli.explain import explain
from protopoint.cli.export import export
from protopoint.cli.info import info
from protopoint.cli.segment import segment
from protopoint.cli.teach import teach
from protopoint.cli.train import train
from protopoint.cli.view import view

app = typer.Typer(
    help="Label every point of a 3D scan with a class and an object, flag the unknown, and show why. "
    "Start with: protopoint demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, segment, train, evaluate, explain, teach, view, info, export):
    app.command(no_args_is_help=command is not demo)(command)
