"""Saving under names that the page has no say in, and that no file has yet."""

import os
from itertools import count
from pathlib import Path

import numpy as np

from protopoint import io
from protopoint.model.ready import SUFFIX
from protopoint.viewer.session import Session


def save_model(session: Session) -> str:
    # Not named after the scan: models get shared, and survey files are named by their coordinates.
    path = _free(session.folder / f"taught{SUFFIX}")
    session.model.save(path, overwrite=False)
    session.steps[-1].saved = True
    return f"Saved {path}. It holds small patches around the taught points."


def save_cloud(session: Session) -> str:
    """What `segment` would write with the present model."""
    source, answers = session.source or Path("cloud.ply"), session.labelling.result
    path = _free(session.folder / io.output_name(Path(f"{source.stem}-labelled{source.suffix}")))
    result = answers.keeping(session.cloud)
    io.write(path, session.cloud, result)
    kept = np.count_nonzero(result.label != answers.label)
    note = f" {kept:,} points keep the file's class, being noise, withheld or of a class the model lacks."
    return f"Saved {path}.{note if kept else ''}"


def _free(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    return next(name for name in names if not os.path.lexists(name))
