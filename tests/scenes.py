"""Small synthetic scans that a model can learn in seconds."""

import numpy as np

import protopoint as pp

FLOOR, BOX, POLE, BALL, CONE = 1, 2, 3, 8, 9
CLASSES = pp.ClassSet(classes={"floor": (FLOOR,), "box": (BOX,), "pole": (POLE,)}, things=("box",), unseen=(BALL, CONE))
QUICK = {
    "voxel_size": 0.25,
    "crop_voxels": 1200,
    "crops": 2,
    "loss_points": 512,
    "backbone.widths": [16, 32, 32, 32],
    "backbone.encoder": [1, 1, 1, 1],
    "backbone.decoder": [1, 1, 1],
    "head.prototypes": 3,
}


def _box(rng):
    xyz = rng.random((500, 3)) - 0.5
    face = rng.integers(3, size=len(xyz))
    xyz[np.arange(len(xyz)), face] = np.where(face == 2, 0.5, rng.choice([-0.5, 0.5], len(xyz)))
    return (xyz + np.array([0, 0, 0.5])) * rng.uniform(1.2, 1.8, 3)


def _pole(rng):
    return rng.random((120, 3)) * [0.1, 0.1, 3]


def _ball(rng):
    xyz = rng.normal(size=(500, 3))
    return xyz / np.linalg.norm(xyz, axis=1, keepdims=True) * rng.uniform(0.3, 1, (500, 1)) + [0, 0, 2.5]


def yard(seed=0, lots=3, strangers=False):
    """A floor of `lots` x `lots` lots of 4 m, each with a box or a pole; with `strangers`, two hold floating shrubs."""
    rng = np.random.default_rng(seed)
    parts = [(rng.random((400 * lots**2, 3)) * [4 * lots, 4 * lots, 0.03], FLOOR, 0)]
    for lot in range(lots**2):
        shape, code = (_pole, POLE) if lot % 3 == 2 else (_box, BOX)
        if strangers and lot in (1, 4):
            shape, code = _ball, BALL if lot == 1 else CONE
        place = [*(4 * np.array(divmod(lot, lots)) + rng.uniform(1.6, 2.4, 2)), 0]
        parts.append((shape(rng) + place, code, lot + 1 if code == BOX else 0))
    sizes = [len(xyz) for xyz, _, _ in parts]
    label, instance = (np.repeat([part[column] for part in parts], sizes) for column in (1, 2))
    xyz = np.concatenate([xyz for xyz, _, _ in parts])
    return pp.PointCloud(
        xyz, intensity=rng.uniform(50, 60, len(xyz)) * (1 + (label == POLE)), label=label, instance=instance
    )


def shell(points, size, seed=0):
    """The six faces of a box, such as an empty room."""
    rng = np.random.default_rng(seed)
    xyz, areas = rng.random((points, 3)), np.prod(size) / np.asarray(size)
    xyz[np.arange(points), rng.choice(3, points, p=areas / areas.sum())] = rng.integers(2, size=points)
    return xyz * size


def sweep(beams=64, half_width=9.0, steps=900):
    """What a spinning lidar on a car sees of a road between two facades."""
    turn, dip = np.meshgrid(np.linspace(0.001, 2 * np.pi, steps), np.radians(np.linspace(-3, 24, beams)))
    rays = np.stack([np.cos(dip) * np.cos(turn), np.cos(dip) * np.sin(turn), -np.sin(dip)], axis=-1).reshape(-1, 3)
    reach = np.minimum(1.7 / np.maximum(-rays[:, 2], 1e-9), half_width / np.abs(rays[:, 1]))
    return (rays * reach[:, None])[reach < 80]


def quick_train(data=None, epochs=1, settings=None, **options):
    data = [yard(seed) for seed in range(3)] if data is None else data
    settings = QUICK | (settings or {})
    if settings.get("head.name", "protoseg") not in ("protoseg", "apf"):
        del settings["head.prototypes"]
    usual = {"classes": CLASSES, "epochs": epochs, "settings": settings, "start_from": "scratch", "device": "cpu"}
    return pp.train(data, **usual | options)


def by_majority(codes, result):
    """Each point's own code, or the commonest one in its object."""
    codes = np.array(codes)
    for number in range(1, result.instance.max() + 1):
        codes[result.instance == number] = np.bincount(codes[result.instance == number]).argmax()
    return codes


def pyramid_of(voxels, levels):
    from protopoint.ops.pyramid import Pyramid
    from protopoint.ops.voxels import link_levels

    return Pyramid.of(voxels, link_levels(voxels, levels))
