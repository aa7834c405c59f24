"""A scan is written as runs of (points, true class, true id, predicted class, predicted id)."""

from collections import defaultdict

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from protopoint.metrics import CoverageMeter, ObjectPrecisionMeter, Overlaps, PanopticMeter

CAR, TREE, ROAD, VOID = 0, 1, 2, -1
NAMES, THINGS = ["car", "tree", "road"], ["car", "tree"]

classes, ids = st.sampled_from([CAR, CAR, CAR, TREE, ROAD, VOID]), st.integers(0, 3)
run = st.tuples(st.integers(1, 6), classes, ids, classes, ids)
any_scans = st.lists(st.lists(run, min_size=1, max_size=12), min_size=1, max_size=3)


def points_of(runs):
    runs = np.array(runs)
    return np.repeat(runs[:, 1:], runs[:, 0], axis=0)


def overlaps_of(runs):
    return Overlaps.between(*points_of(runs).T)


def sets_of(points, wanted_class):
    """The true and the predicted segments of a class, as {id: set of points}."""
    true, predicted = defaultdict(set), defaultdict(set)
    for index, (true_class, true_id, predicted_class, predicted_id) in enumerate(points):
        if true_class == wanted_class:
            true[true_id].add(index)
        if predicted_class == wanted_class:
            predicted[predicted_id].add(index)
    return dict(sorted(true.items())), dict(sorted(predicted.items()))


def labelled_sets_of(runs, wanted_class):
    points = points_of(runs)
    return sets_of(points[points[:, 0] >= 0], wanted_class)


def iou(a, b):
    return len(a & b) / len(a | b)


def confidence_of(ids):
    return np.array([0, 0.7, 0.9, 0.7, 0.2])[ids]


def precision_scores(scans, min_points):
    meter = ObjectPrecisionMeter(NAMES, THINGS, min_points)
    for overlaps in map(overlaps_of, scans):
        meter.add(overlaps, confidence_of(overlaps.predicted.id))
    return meter.scores()


def test_panoptic_quality_matches_a_case_worked_on_paper():
    meter = PanopticMeter(NAMES, THINGS)
    runs = [
        (80, CAR, 1, CAR, 7),  # IoU 0.8, since the void points don't count
        (20, CAR, 1, ROAD, 0),
        (500, VOID, 0, CAR, 7),
        (50, CAR, 2, CAR, 8),  # IoU exactly 0.5: one missed, one spurious
        (50, CAR, 2, ROAD, 0),
        (49, CAR, 3, CAR, 0),  # small segments can match
        (49, ROAD, 0, CAR, 9),  # and are excused when they don't
        (357, ROAD, 0, ROAD, 0),  # IoU 357 / 476
    ]
    meter.add(overlaps_of(runs))
    scores = meter.scores(semantic_iou=np.array([0.1, np.nan, 0.7]))
    assert (scores.sq_things, scores.rq_things, scores.pq_things) == approx((90, 200 / 3, 60))
    assert scores.class_pq == {"car": approx(60), "tree": None, "road": approx(75)}
    assert (scores.pq, scores.pq_stuff, scores.pq_dagger, scores.pq_all_classes) == approx((67.5, 75, 65, 45))


@given(any_scans)
def test_panoptic_quality_matches_brute_force(scans):
    meter = PanopticMeter(NAMES, THINGS, min_points=3)
    matched, unmatched = [], 0
    for runs in scans:
        meter.add(overlaps_of(runs))
        true, predicted = (list(sets.values()) for sets in labelled_sets_of(runs, CAR))
        matched += [iou(t, p) for t in true for p in predicted if iou(t, p) > 0.5]
        for side, other in ((true, predicted), (predicted, true)):
            unmatched += sum(len(a) >= 3 and all(iou(a, b) <= 0.5 for b in other) for a in side)
    expected = 100 * sum(matched) / (len(matched) + unmatched / 2) if matched else 0
    assert (meter.scores(np.zeros(3)).class_pq["car"] or 0) == approx(expected)


def test_average_precision_matches_a_case_worked_on_paper():
    runs = [
        (100, CAR, 1, CAR, 2),  # confidence 0.9, IoU 1
        (100, CAR, 2, CAR, 1),  # 0.7, IoU 0.4
        (150, CAR, 2, ROAD, 0),
        (100, ROAD, 0, CAR, 3),  # on stuff: excused
        (99, CAR, 3, ROAD, 0),  # too small to be missed
        (140, CAR, 4, CAR, 4),  # 0.2, IoU exactly 0.7
        (60, CAR, 4, ROAD, 0),
    ]
    scores = precision_scores([runs], min_points=100)
    ap50 = 100 * (1 + (1 / 2 + 2 / 3) / 2) / 3
    assert (scores.ap25, scores.ap50) == approx((100, ap50))
    assert scores.map == approx((4 * ap50 + 5 * 100 / 3) / 9)


def test_the_less_confident_of_two_predictions_on_one_object_is_false():
    runs = [(100, CAR, 1, CAR, 1), (100, CAR, 1, CAR, 2), (100, CAR, 2, CAR, 4)]
    assert precision_scores([runs], min_points=100).ap25 == approx(100 * (1 + (1 / 2 + 2 / 3) / 2) / 2)


def brute_force_ap(scans, threshold, min_points):
    verdicts, to_find = [], 0
    for points in map(points_of, scans):
        true, predicted = sets_of(points, CAR)
        true.pop(0, None)
        predicted = {id: p for id, p in predicted.items() if id and len(p) >= min_points}
        void = {i for i, point in enumerate(points) if point[0] not in (CAR, TREE) or point[1] == 0}
        free = list(predicted)
        for t in true.values():
            if len(t) < min_points:
                void |= t
                continue
            to_find += 1
            close = [id for id in free if iou(t, predicted[id]) > threshold]
            free = [id for id in free if id not in close[:1]]
            verdicts += [(c, rank == 0) for rank, c in enumerate(sorted(confidence_of(close), reverse=True))]
        for id, p in predicted.items():
            if all(iou(t, p) <= threshold for t in true.values()) and len(p & void) / len(p) <= threshold:
                verdicts.append((confidence_of(id), False))
    area, recall, precision = 0, 0, 1
    for level in sorted({c for c, _ in verdicts}, reverse=True) if to_find else []:
        kept = [right for c, right in verdicts if c >= level]
        area += (sum(kept) / to_find - recall) * (np.mean(kept) + precision) / 2
        recall, precision = sum(kept) / to_find, np.mean(kept)
    return approx(100 * area) if to_find else None


@settings(max_examples=100)
@given(any_scans)
def test_average_precision_matches_brute_force(scans):
    scores = precision_scores(scans, min_points=3)
    assert scores.class_ap25["car"] == brute_force_ap(scans, 0.25, 3)
    assert scores.class_ap50["car"] == brute_force_ap(scans, 0.5, 3)


def test_coverage_matches_a_case_worked_on_paper():
    meter = CoverageMeter(NAMES, THINGS)
    meter.add(overlaps_of([(30, CAR, 1, CAR, 1), (5, CAR, 2, CAR, 2), (5, CAR, 2, ROAD, 0)]))
    meter.add(overlaps_of([(1, CAR, 1, CAR, 1), (3, CAR, 1, ROAD, 0), (9, ROAD, 0, CAR, 2)]))
    scores = meter.scores()
    assert (scores.mcov, scores.mwcov) == approx(((75 + 25) / 2, (87.5 + 25) / 2))
    assert (scores.mprec, scores.mrec) == approx((50, 200 / 3))


@given(any_scans)
def test_coverage_matches_brute_force(scans):
    meter = CoverageMeter(NAMES, ["car"])
    plain, weighted, found, right = [], [], [], []
    for runs in scans:
        meter.add(overlaps_of(runs))
        true, predicted = ([s for id, s in sets.items() if id] for sets in labelled_sets_of(runs, CAR))
        best = [max((iou(t, p) for p in predicted), default=0) for t in true]
        found += [b >= 0.5 for b in best]
        right += [any(iou(t, p) >= 0.5 for t in true) for p in predicted]
        if true:
            plain.append(np.mean(best))
            weighted.append(np.average(best, weights=[len(t) for t in true]))
    expected = [100 * np.mean(v) if plain else None for v in (plain, weighted, right or [0], found)]
    assert list(meter.scores().model_dump().values()) == approx(expected)


def test_fifty_thousand_objects_give_fifty_thousand_pairs():
    ids = np.repeat(np.arange(1, 50_001), 2)
    overlaps = Overlaps.between(np.zeros_like(ids), ids, np.zeros_like(ids), ids[::-1])
    meter = PanopticMeter(NAMES, THINGS)
    meter.add(overlaps)
    assert len(overlaps.shared) == 50_000
    assert meter.scores(np.zeros(3)).pq == 100
