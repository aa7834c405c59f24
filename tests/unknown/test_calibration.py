import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protopoint.errors import SettingError
from protopoint.unknown.calibration import Calibration, fit_confidence, fit_thresholds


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


@given(st.floats(0, 4), st.integers(0, 99))
def test_a_scan_that_is_unfamiliar_all_over_keeps_the_rate_and_a_familiar_one_keeps_its_unknowns(shift, seed):
    rng = np.random.default_rng(seed)
    calibration = Calibration(thresholds={"own": fit_thresholds([rng.normal(size=50_000)])}, relative=True)
    other_scanner = rng.normal(shift, 1 + shift / 5, 20_000)
    assert np.mean(other_scanner > calibration.threshold_for(other_scanner, "own", None)) < 0.02
    with_a_crane = np.append(rng.normal(size=20_000), rng.normal(5, 0.5, 1500))
    assert np.mean(with_a_crane[20_000:] > calibration.threshold_for(with_a_crane, "own", None)) > 0.95


def test_a_capped_threshold_keeps_the_rate_where_only_a_part_of_the_scan_is_unfamiliar():
    rng = np.random.default_rng(0)
    calibration = Calibration(thresholds={"own": fit_thresholds([rng.normal(size=50_000)])}, relative=True, capped=True)
    scores = np.append(rng.normal(size=20_000), rng.normal(6, 1, 8000))
    assert np.mean(scores > calibration.threshold_for(scores, "own", None)) == pytest.approx(0.01, abs=0.001)
