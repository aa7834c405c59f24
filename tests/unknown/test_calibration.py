import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protopoint.errors import SettingError
from protopoint.unknown.calibration import (
    DEFAULT_METHOD,
    Calibration,
    VoxelScores,
    fit_confidence,
    fit_thresholds,
    ordinary_of,
)


@given(st.integers(0, 1000), st.floats(0.002, 0.5))
def test_the_threshold_gives_the_rate_asked_for(seed, rate):
    scores = np.random.default_rng(seed).normal(size=50_000)
    threshold = Calibration(thresholds={"msp": fit_thresholds([scores])}).threshold("msp", rate)
    assert (scores > threshold).mean() == pytest.approx(rate, rel=0.2)


def test_a_rate_of_0_marks_nothing_and_a_percentage_is_refused():
    assert Calibration().threshold("msp", 0) == np.inf
    with pytest.raises(SettingError, match=r"such as 0\.01"):
        Calibration().threshold("msp", 5)


@given(st.integers(0, 1000))
def test_confidence_is_the_accuracy_at_that_margin(seed):
    rng = np.random.default_rng(seed)
    margin = rng.uniform(0, 8, 100_000).astype(np.float32)
    chance = 1 / (1 + np.exp(-margin / 2))
    margins, accuracies = fit_confidence(margin, rng.random(len(margin)) < chance)
    confidence = Calibration(margins=margins, accuracies=accuracies).confidence(margin)
    assert np.abs(confidence - 100 * chance).mean() < 1.5
    assert (np.diff(confidence[margin.argsort()].astype(int)) >= 0).all()


def test_no_calibration_scan_gets_over_twice_the_rate():
    easy, hard = np.random.default_rng(0).normal([[0], [2]], size=(2, 50_000))
    threshold = Calibration(thresholds={"msp": fit_thresholds([easy], [easy, hard])}).threshold("msp", 0.01)
    assert (hard > threshold).mean() == pytest.approx(0.02, rel=0.01)


def test_one_odd_scan_among_many_does_not_set_the_threshold():
    scans = list(np.random.default_rng(0).normal(size=(100, 2000)))
    usual, with_odd = (fit_thresholds(scans[:1], some) for some in (scans, [*scans, scans[0] + 50]))
    assert with_odd == pytest.approx(usual, abs=0.2)


def marked(scores, leeway=0.0, exempt=None, rate=None):
    """By a model whose known points have standard normal scores."""
    known = np.random.default_rng(0).normal(size=50_000)
    thresholds = {DEFAULT_METHOD: fit_thresholds([known - ordinary_of(known)])}
    calibration, scores = (
        Calibration(thresholds=thresholds, ordinary=ordinary_of(known), leeway=leeway),
        scores.astype("f4"),
    )
    exempt = np.zeros(len(scores), bool) if exempt is None else exempt
    voxels = VoxelScores.of(scores, ~exempt, np.arange(len(scores)))
    threshold = calibration.scan_threshold([voxels], DEFAULT_METHOD, rate)
    return (threshold.relative(scores) > threshold.value) & ~exempt


@given(st.floats(-2, 4), st.integers(0, 99))
def test_a_scan_that_is_unfamiliar_all_over_keeps_the_rate_and_its_unknowns(shift, seed):
    rng = np.random.default_rng(seed)
    other_scanner = rng.normal(shift, 1, 20_000)
    assert 0.005 < marked(other_scanner).mean() < 0.015
    assert marked(np.append(other_scanner, rng.normal(shift + 5, 0.5, 1500)))[20_000:].mean() > 0.95


def test_leeway_keeps_the_rate_but_cannot_hide_what_is_far_out():
    rng = np.random.default_rng(0)
    scores = np.concatenate([rng.normal(size=20_000), rng.normal(2.6, 0.1, 400), rng.normal(9, 1, 100)])
    assert marked(scores).mean() > 0.02 and marked(scores, leeway=1).mean() == pytest.approx(0.01, abs=0.001)
    assert marked(np.append(scores, rng.normal(9, 1, 1000)), leeway=1)[-1000:].all()


def test_a_scrap_is_held_to_the_usual_threshold():
    assert marked(np.full(100, 5.0)).all() and not marked(np.full(10_000, 5.0)).any()


@given(st.floats(-5, 4), st.floats(0, 0.9), st.sampled_from([0.01, 0.75]))
def test_exempt_points_are_never_marked_and_their_scores_change_no_other_mark(shift, share, rate):
    rng = np.random.default_rng(0)
    scores, exempt = rng.normal(size=5000), rng.random(5000) < share
    found = marked(scores + shift * exempt, exempt=exempt, rate=rate)
    assert np.array_equal(found, marked(scores, exempt=exempt, rate=rate)) and not found[exempt].any()


def test_a_lone_thing_on_bare_ground_does_not_become_ordinary():
    exempt = np.arange(20_000) >= 1000
    assert np.array_equal(marked(np.where(exempt, -1.0, 4.0), exempt=exempt), ~exempt)


def test_a_score_of_0_is_a_score_like_any_other():
    assert marked(np.append(np.random.default_rng(0).normal(-5, 1, 5000), 0))[-1]


def test_the_order_of_a_scans_voxels_does_not_move_its_threshold():
    scores = np.random.default_rng(0).normal(size=200_000)
    assert ordinary_of(scores) == ordinary_of(scores[::-1])


def test_confidence_pools_the_margins_at_which_accuracy_falls():
    margin, correct = np.repeat([1.0, 2.0, 3.0], 300), np.repeat([True, False, True], 300)
    margins, accuracies = fit_confidence(margin, correct)
    assert margins[0] == pytest.approx(1.5) and accuracies[0] == pytest.approx(0.5) and accuracies[-1] > 0.98
    assert fit_confidence(np.ones(3), np.ones(3, bool)) == ((1.0,), (0.8,))


def test_voxel_scores():
    found = VoxelScores.of(np.arange(5.0), np.array([1, 1, 0, 0, 1], bool), np.array([3, 3, 4, 7, 7]))
    assert [part.tolist() for part in found] == [[0, 2, 3], [2, 1, 2], [2, 0, 1]]
    assert [len(part) for part in VoxelScores.of(np.zeros(0), np.zeros(0, bool), np.zeros(0, int))] == [0, 0, 0]
