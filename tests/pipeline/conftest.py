import numpy as np
import pytest

import protopoint as pp
from protopoint.demo.town import make_town

CORNER = np.array([652_000.0, 6_862_000.0, 0.0])


@pytest.fixture(scope="session")
def aerial():
    return pp.load("aerial", "cpu")


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """Half the demo town's points, on a map, as read from a LAZ file."""
    made = make_town().select(slice(None, None, 2))
    attributes = {name: getattr(made, name) for name in ("intensity", "return_number", "number_of_returns")}
    path = tmp_path_factory.mktemp("town") / "town.laz"
    numbers = {"number": np.arange(len(made), dtype=np.uint32)}
    pp.write(path, pp.PointCloud(made.xyz + CORNER, **attributes, fields=numbers, crs="EPSG:2154"))
    return pp.read(path)


@pytest.fixture(scope="session")
def town_result(aerial, town):
    return aerial.segment(town)


@pytest.fixture(scope="session")
def cut(town):
    """Writes the town as four tiles, whose edges cross in the middle of its largest house."""
    truth = make_town()
    largest = np.bincount(truth.instance[truth.label == 6]).argmax()
    offset = (town.xyz - CORNER - truth.xyz[truth.instance == largest].mean(axis=0))[:, :2]

    def write(folder, buffer=0.0, share=slice(None)):
        for name, signs in {"ne": (1, 1), "nw": (-1, 1), "se": (1, -1), "sw": (-1, -1)}.items():
            pp.write(folder / f"{name}.laz", town.select(np.flatnonzero((offset * signs > -buffer).all(axis=1))[share]))
        return folder

    return write


@pytest.fixture
def survey(cut, tmp_path):
    return cut(tmp_path / "survey")


@pytest.fixture
def small(town, tmp_path):
    path = tmp_path / "in" / "small.laz"
    pp.write(path, town.select((town.xyz - CORNER)[:, :2].max(axis=1) < 40))
    return path
