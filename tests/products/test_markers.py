import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from protopoint.products.markers import LABEL, RING, Sheet
from protopoint.products.overview import Place
from protopoint.products.report import Delivery, Finding


@given(st.integers(0, 1000), st.floats(-3, 3), st.sampled_from([0, 0.01, 0.1, 1]), st.integers(2, 20))
def test_no_label_covers_another_or_a_place_however_they_crowd(seed, stretch, spread, count):
    rng, sheet = np.random.default_rng(seed), Sheet.of(10**stretch)
    shares = rng.normal(rng.integers(3, size=2) / 2, spread, (count, 2)).clip(0, 1)
    _, places, labels = map(
        np.array, zip(*sheet.markers({f"U{n}": tuple(at) for n, at in enumerate(shares)}), strict=True)
    )
    assert np.allclose(places, (np.subtract(sheet.size, sheet.map_size)) / 2 + shares * sheet.map_size, atol=0.06)
    assert pdist(labels / LABEL, "chebyshev").min() >= 1
    reach = np.divide(LABEL, 2) + RING
    assert cdist(labels / reach, places / reach, "chebyshev").min() >= 1
    assert (abs(2 * labels - sheet.size) <= np.subtract(sheet.size, LABEL) + 0.1).all()


@pytest.mark.skipif(sys.platform == "win32", reason="its shell quotes in another way")
@given(st.text("a -'\"$;`&\\*", min_size=1))
def test_any_file_name_is_one_word_of_the_line_to_copy(name):
    delivery = Delivery("survey", paths={name: Path(name)}, model="my model")
    _, _, path, *options = shlex.split(delivery.view_command(Finding(Place(1, 2, 3, 4), name, (-2, 3)), 1))
    assert Path(path) == Path(name) and not path.startswith("-")
    assert options == ["--at", "-2.0,3.0", "--model", "my model"]
