import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from protopoint.metrics import CalibrationMeter, OpenSetMeter, SemanticMeter, TerrainMeter
from protopoint.metrics.ranking import Ranking


def semantic_scores(truth, predicted):
    meter = SemanticMeter(["a", "b", "c"])
    for part in (slice(0, 3), slice(3, None)):
        meter.add(np.array(truth[part], np.int16), np.array(predicted[part], np.int16))
    return meter.scores()


def open_set_scores(unseen, score):
    meter = OpenSetMeter()
    meter.add_scores(np.array(unseen, bool), np.array(score, np.float32))
    return meter.scores()


def test_semantic_scores_match_a_case_worked_on_paper():
    scores = semantic_scores([0, 0, 0, 0, 1, 1, -1, -2], [0, 0, 1, -1, 1, 2, 0, 0])
    assert scores.points == 6
    assert scores.iou == {"a": approx(50), "b": approx(100 / 3), "c": None}
    assert (scores.oa, scores.macc) == approx((50, 50))
    assert scores.miou == approx(250 / 6)
    assert scores.miou_all_classes == approx(250 / 9)
    assert scores.confusion == [[2, 1, 0, 1], [0, 1, 1, 0], [0, 0, 0, 0]]


@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(-1, 2)), min_size=1))
def test_iou_is_the_overlap_of_two_sets_of_points(points):
    scores = semantic_scores(*zip(*points, strict=True))
    for index, name in enumerate("abc"):
        true = {i for i, (t, _) in enumerate(points) if t == index}
        predicted = {i for i, (t, p) in enumerate(points) if p == index and t >= 0}
        assert scores.iou[name] == (approx(100 * len(true & predicted) / len(true | predicted)) if true else None)


def test_open_set_scores_match_a_case_worked_on_paper():
    scores = open_set_scores([1, 0, 1, 0, 0], [4, 3, 2, -1, -5])
    assert scores.auroc == approx(100 * 5 / 6)
    assert scores.average_precision == approx(100 * (1 + 2 / 3) / 2)
    assert scores.aupr == approx(100 * (1 + (1 / 2 + 2 / 3) / 2) / 2)
    assert scores.fpr95 == approx(100 / 3)
    assert scores.roc_curve[0] == (0, 0) and scores.roc_curve[-1] == (100, 100)


any_scores = st.lists(st.floats(width=32, allow_nan=False) | st.sampled_from([0.0, -0.0, 1.0]), min_size=1)


@given(any_scores, any_scores)
def test_open_set_scores_match_brute_force_on_any_floats(unseen, known):
    scores = open_set_scores([True] * len(unseen) + [False] * len(known), unseen + known)

    def above(values, threshold):
        return sum(value >= threshold for value in values)

    wins = [(u > k) + (u == k) / 2 for u in unseen for k in known]
    precisions = [above(unseen, u) / above(unseen + known, u) for u in unseen]
    threshold = max(u for u in unseen if above(unseen, u) >= 0.95 * len(unseen))
    assert scores.auroc == approx(100 * np.mean(wins))
    assert scores.average_precision == approx(100 * np.mean(precisions))
    assert scores.fpr95 == approx(100 * above(known, threshold) / len(known))


def test_a_full_ranking_stays_small_and_accurate_on_scores_crowded_against_one():
    rng = np.random.default_rng(0)
    unseen = rng.random(100_000) < 0.05
    score = (1 - np.exp(rng.normal(-9 - unseen, 1))).astype(np.float32)
    small = OpenSetMeter()
    small.ranking = Ranking(capacity=4096)
    small.add_scores(unseen, score)
    assert len(small.ranking.found()[0]) <= 4097
    assert small.scores().auroc == approx(open_set_scores(unseen, score).auroc, abs=0.05)


def test_without_unseen_points_only_the_false_alarm_rate_is_defined():
    meter = OpenSetMeter()
    meter.add_scores(np.zeros(4, bool), np.arange(4.0))
    meter.add_marks(np.zeros(4, bool), np.arange(4) == 3)
    scores = meter.scores()
    assert (scores.auroc, scores.unknown_recall, scores.false_alarm) == (None, None, 25)


def test_calibration_error_matches_a_case_worked_on_paper():
    meter = CalibrationMeter()
    meter.add(np.array([100, 90, 60, 60], np.uint8), np.array([True, False, True, True]))
    assert meter.scores().calibration_error == approx((95 - 50) / 2 + (100 - 60) / 2)
    assert meter.scores().reliability == [approx((60, 100)), approx((95, 50))]


@given(st.lists(st.tuples(st.integers(0, 100), st.booleans()), min_size=1))
def test_calibration_error_matches_brute_force(points):
    meter = CalibrationMeter()
    meter.add(*map(np.array, zip(*points, strict=True)))
    gaps = [sum(c - 100 * right for c, right in points if min(c // 10, 9) == b) for b in range(10)]
    assert meter.scores().calibration_error == approx(np.abs(gaps).sum() / len(points), abs=1e-9)


def test_a_roof_taken_for_ground_shows_in_the_terrain_error():
    ground = np.array([[0.5, 0.5, 10], [1.5, 0.5, 10], [3.5, 0.5, 10]])
    meter = TerrainMeter()
    meter.add(ground, np.vstack([ground, [2.5, 0.5, 16]]))
    scores = meter.scores()
    assert (scores.terrain_rmse, scores.terrain_mae, scores.terrain_within_20cm) == approx((3, 1.5, 75))


@given(st.integers(0, 1000))
def test_terrain_error_is_that_of_each_cells_most_central_point(seed):
    rng = np.random.default_rng(seed)
    centres, (true, predicted) = np.mgrid[-2.5:3, -2.5:3].reshape(2, -1).T, rng.uniform(-1, 1, (2, 36))
    others = np.column_stack([centres + rng.uniform(0.1, 0.4, (36, 2)), np.full(36, 9)])
    meter = TerrainMeter()
    meter.add(np.vstack([others, np.column_stack([centres, true])]), np.column_stack([centres, predicted]))
    assert meter.scores().terrain_mae == approx(abs(true - predicted).mean(), abs=0.02)


def test_ground_far_from_the_true_ground_counts_with_its_full_height():
    x, y = np.mgrid[0.5:200, 0.5:5].reshape(2, -1)
    scene = np.column_stack([x + 5e5, y + 6e6, np.where(abs(x - 100) < 50, 18, 10)])
    meter = TerrainMeter()
    meter.add(scene[scene[:, 2] == 10], np.vstack([scene, [0, 0, 18]]))
    assert meter.scores().terrain_mae == approx(8 * 501 / 1001, abs=0.01)


def test_a_scan_with_no_predicted_ground_has_no_cell_within_tolerance():
    meter = TerrainMeter()
    meter.add(np.zeros((1, 3)), np.zeros((0, 3)))
    assert (meter.scores().terrain_rmse, meter.scores().terrain_within_20cm) == (None, 0)
