"""Follows each page of the docs from top to bottom, as a reader would, in this process and on tiny files."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer
from samples import SAMPLES
from typer.testing import CliRunner

from protopoint.cli.app import app
from protopoint.training.recipe import load_recipe, parse_change
from protopoint.viewer import Viewer

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMANDS = typer.main.get_command(app).commands
A_FEW_STEPS = {"epochs": 0.1, "crops": 2, "crop_voxels": 300, "loss_points": 256, "windows": 1}


def name_of(page: Path) -> str:
    return page.stem


@pytest.fixture
def in_a_hurry(monkeypatch, tmp_path):
    """Training takes a few steps, and the viewer stops as soon as it is ready."""

    def short_recipe(source, changes, base):
        load_recipe(source, changes, base)  # the page's own settings must be valid
        return load_recipe(source, {**changes, "minutes": None} | A_FEW_STEPS, base)

    monkeypatch.setattr("protopoint.training.run.load_recipe", short_recipe)
    monkeypatch.setattr(Viewer, "open_browser", lambda viewer: None)
    monkeypatch.setattr(Viewer, "serve", lambda viewer: viewer._listener.close())
    monkeypatch.setenv("PROTOPOINT_CACHE", str(tmp_path / ".cache"))
    monkeypatch.chdir(tmp_path)


def supply_inputs(text: str) -> None:
    for name, write in SAMPLES.items():
        if re.search(rf"""(?<!-o)[ "']{re.escape(name)}""", text) and not Path(name).exists():
            write(Path(name))


def run_line(line: str) -> None:
    program, *arguments = shlex.split(line, comments=True)
    if program == "make":
        assert re.search(rf"^{arguments[0]}:", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE), line
    elif [program, *arguments[:1]] == ["pip", "install"]:
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
        assert all(set(listed.split(",")) <= set(extras) for listed in re.findall(r"\.\[(.*?)]", line)), line
    elif "# needs " in line:
        assert all((ROOT / name).is_file() for name in arguments if name.endswith(".py")), line
        if "protopoint " in line:
            check_options(line.partition("protopoint ")[2].partition("#")[0])
    else:
        assert program == "protopoint", f"{line}: can't be run, so its comment must say what it needs"
        supply_inputs(line)
        if "--scenes" in arguments:
            arguments[arguments.index("--scenes") + 1] = "1"
        outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert outcome.exit_code == 0, f"{line}\n{outcome.output}"


def check_options(text: str) -> None:
    """Of a command that is quoted in part, or that is not run."""
    words = text.removeprefix("protopoint ").split()
    commands = [COMMANDS[words[0]]] if words[0] in COMMANDS else COMMANDS.values()
    known = {name for command in commands for parameter in command.params for name in parameter.opts}
    assert set(re.findall(r"--[a-z][a-z-]*", text)) <= known | {"--help"}, text


@pytest.mark.usefixtures("in_a_hurry")
@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_and_snippet_runs(page):
    names = {}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        assert language in ("sh", "python", "toml", "text")
        if language == "python":
            supply_inputs(text)
            exec(compile(text, page.name, "exec"), names)
        elif language == "toml" and (saved := re.match(r"# (\S+\.toml)\n", text)):
            Path(saved[1]).write_text(text, "utf-8")
        elif language == "sh":
            for line in filter(None, text.splitlines()):
                run_line(line)


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem != "benchmarks"], ids=name_of)
def test_the_options_and_settings_in_the_text_exist(page):
    """The benchmarks' page is left out, since it quotes the options of its scripts."""
    for quoted in re.findall(r"`([^`\n]+)`", BLOCK.sub("", page.read_text("utf-8"))):
        if quoted.startswith(("--", "protopoint ", *(f"{name} " for name in COMMANDS))):
            check_options(quoted)
        if "--set " in quoted and not re.search(r"=([A-Z]|\.\.\.)", quoted):
            changes = [word for word in shlex.split(quoted) if "=" in word]
            load_recipe(next(iter(re.findall(r"--recipe (\S+)", quoted)), None), dict(map(parse_change, changes)))


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"]\((?!https?:)([^)]+)\)", BLOCK.sub("", page.read_text("utf-8"))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken
