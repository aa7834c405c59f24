"""How long work tells its caller where it stands."""

from collections.abc import Callable

Report = Callable[[str, float, float], None]  # (stage, done, total)


def silent(stage: str, done: float, total: float) -> None:
    pass
