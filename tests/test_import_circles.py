import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import protopoint


def find_circle(root):
    """Modules that import one another, inside functions and for annotations too."""
    paths = {".".join(path.relative_to(root.parent).with_suffix("").parts): path for path in root.rglob("*.py")}
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}

    def imports(path):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in paths else node.module for name in names)

    try:
        TopologicalSorter({name: paths.keys() & imports(path) for name, path in paths.items()}).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_a_circle_through_a_function_is_found(tmp_path):
    (tmp_path / "a.py").write_text(f"from {tmp_path.name} import b")
    (tmp_path / "b.py").write_text(f"def late():\n    from {tmp_path.name}.a import thing")
    assert {name.partition(".")[2] for name in find_circle(tmp_path)} == {"a", "b"}


def test_no_modules_import_each_other():
    assert find_circle(Path(protopoint.__file__).parent) == []
