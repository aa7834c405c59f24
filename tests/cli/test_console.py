import logging
import sys
import tomllib
from pathlib import Path

import pytest

from protopoint import cli
from protopoint.cli import console
from protopoint.support.extras import PACKAGES

NAME, SHOWN = "a\x1b[2J\x9b\r\u202e\udce9 é\u3000b", "a?[2J???? é\u3000b"


def test_results_and_notes_hold_no_control_codes(capsys):
    console.out.print(f"{NAME}\nnext")
    console.print_facts({NAME: NAME})
    console._Notes().emit(logging.makeLogRecord({"msg": f"{NAME}\nError: forged", "levelno": logging.WARNING}))
    assert capsys.readouterr() == (f"{SHOWN}\nnext\n{SHOWN}  {SHOWN}\n", f"Warning: {SHOWN}?Error: forged\n")


def test_a_note_is_shown_once_and_a_warning_each_time(capsys):
    handler = console._Notes()
    for level in [logging.INFO, logging.WARNING] * 2:
        handler.emit(logging.makeLogRecord({"msg": "a", "levelno": level}))
    assert capsys.readouterr().err == "a\nWarning: a\nWarning: a\n"


def test_the_advice_on_an_extra_names_its_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    for extra, packages in PACKAGES.items():
        assert packages.split() == [line.partition(">=")[0] for line in project["optional-dependencies"][extra]]


def test_an_error_holds_no_control_codes(monkeypatch):
    monkeypatch.setattr(console, "show_log", lambda: None)
    monkeypatch.setattr(sys, "argv", ["protopoint", "info", f"{NAME}\n.ply"])
    with pytest.raises(SystemExit) as stop:
        cli.main()
    assert stop.value.code == f"Error: {SHOWN}?.ply: no such file or folder"
