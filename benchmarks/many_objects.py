"""How `segment`'s time grows with the number of objects, on a synthetic field of touching shrubs."""

import numpy as np
from common import row, seconds

import protopoint as pp

CLASSES = pp.ClassSet(classes={"soil": (1,), "shrub": (2,)}, things=("shrub",))
POINTS = 80  # of a shrub, and half as many of the soil beneath


def field(shrubs: int, seed: int = 0) -> pp.PointCloud:
    rng, across = np.random.default_rng(seed), int(np.ceil(np.sqrt(shrubs)))
    feet = np.column_stack([*np.divmod(np.arange(shrubs), across), np.zeros(shrubs)]) * 2
    crowns = rng.normal(size=(shrubs, POINTS, 3))
    crowns *= rng.uniform(0.7, 1, (shrubs, 1, 1)) / np.linalg.norm(crowns, axis=2, keepdims=True)
    crowns += feet[:, None] + rng.uniform(-0.2, 0.2, (shrubs, 1, 3)) + [0, 0, 1.5]
    soil = feet[:, None] + rng.uniform(-1, 1, (shrubs, POINTS // 2, 3)) * [1, 1, 0.02]
    label = np.tile(np.repeat([2, 1], [POINTS, POINTS // 2]), shrubs)
    ids = np.repeat(np.arange(1, shrubs + 1), len(label) // shrubs) * (label == 2)
    return pp.PointCloud(np.hstack([crowns, soil]).reshape(-1, 3), label=label, instance=ids)


def main() -> None:
    model = pp.train(
        [field(400, seed) for seed in range(1, 9)],
        classes=CLASSES,
        epochs=12,
        settings={"crops": 2},
        start_from="scratch",
    )
    row("Objects", "Found", "Million points", "Seconds", "Microseconds an object", "Objects add, %")
    for shrubs in (2000, 10_000, 50_000):
        cloud = field(shrubs)
        bare, full = seconds(lambda: model.segment(cloud, objects=False), lambda: model.segment(cloud), repeats=1)  # noqa: B023
        found = model.segment(cloud, false_alarm=0).instance.max()
        row(shrubs, found, len(cloud) / 1e6, f"{full:.2f}", round(1e6 * full / shrubs), 100 * (full / bare - 1))


if __name__ == "__main__":
    main()
