"""What objects are measured as: cars' headings, a street's terrain, and clearances from a power line."""

from unittest.mock import patch

import numpy as np
from common import parser, row
from scipy.spatial import KDTree

import protopoint as pp
from protopoint.simulation import simulate
from protopoint.simulation.assets import vehicles
from protopoint.vocabulary.points import turning

CAR, WIRE = 10, 14
STREET_GROUND = 40, 44, 48, 49, 60, 72
FEWEST = 100  # points of a car
CLEARANCE = 20.0  # metres
GAP = 2.0  # metres along a wire with no point


def swept(seed: int) -> tuple[pp.PointCloud, dict[int, float]]:
    """A sweep at any heading, and each vehicle's heading in degrees, by its id."""
    headings, build, turn = {}, vehicles.build, np.random.default_rng(seed).uniform(0, 2 * np.pi)

    def noting(world, vehicle, at, deck=None):
        build(world, vehicle, at, deck)
        headings[world.new_id("van", 0) - 1] = np.degrees(at.heading + turn)

    with patch.object(vehicles, "build", noting):
        cloud = simulate("street", seed, scanner=("16", "32", "64", "64-blocks", "128")[seed % 5])
    cloud.xyz = cloud.xyz @ turning(turn)
    return cloud, headings


def headings(args) -> None:
    """Of the cars that the model finds, each beside the true car that most of its points are of."""
    model, errors = pp.load("street"), []
    for seed in range(args.first_seed, args.first_seed + args.scenes):
        cloud, true = swept(seed)
        result = model.segment(pp.PointCloud(cloud.xyz, intensity=cloud.intensity))
        for number, heading in pp.object_table(cloud, result).select("id", "heading").rows():
            owners = cloud.instance[(result.instance == number) & (cloud.label == CAR)]
            if len(owners) >= FEWEST:
                errors.append(abs((heading - true[np.bincount(owners).argmax()] + 90) % 180 - 90))
    errors = np.array(errors)
    row("Cars", "Along a side, within 5 degrees, %", "Along the long side, %")
    row(len(errors), 100 * np.mean(np.minimum(errors, 90 - errors) < 5), 100 * np.mean(errors < 5))


def terrain(args) -> None:
    cloud = pp.read(args.data / "sensors/oakland_mobile.laz")
    ground, bare = cloud.xyz[np.isin(cloud.label, STREET_GROUND)], pp.PointCloud(cloud.xyz)
    errors = pp.make_rasters(bare, pp.load("street").segment(bare)).dtm.at(ground[:, :2]) - ground[:, 2]
    row("RMSE, cm", "Ground points with no terrain, %")
    row(100 * np.sqrt(np.nanmean(errors**2)), 100 * np.isnan(errors).mean())


def clearances(args) -> None:
    """Against the distance to the producer's nearest wire point, where that wire has no gap."""
    row("Tile", "Conductors", "Objects", "Largest difference, cm", "Points", "Within 20 cm, %")
    for path in sorted(args.data.glob("world/*/*powerline*.laz")):
        cloud = pp.read(path)
        wires, cloud.label = KDTree(cloud.metres()[cloud.label == WIRE]), None
        result = pp.load("aerial").segment(cloud, clearance=CLEARANCE)
        rows = np.flatnonzero(np.isfinite(result.wire_distance) & ~np.isin(result.label, (14, 15)))
        true, nearest = wires.query(cloud.metres()[rows])
        is_whole = wires.query_ball_point(wires.data, GAP, return_length=True)[nearest] > 4
        rows, true = rows[is_whole], true[is_whole]
        found, ids = result.wire_distance[rows], result.instance[rows]
        by_object = [abs(found[ids == number].min() - true[ids == number].min()) for number in set(ids) - {0}]
        close = 100 * np.mean(abs(found - true) < 0.2)
        row(path.stem, len(result.conductors), len(by_object), 100 * max(by_object, default=0), len(rows), close)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (headings, terrain, clearances)}
    options = parser(__doc__)
    options.add_argument("--only", choices=jobs)
    options.add_argument("--scenes", type=int, default=60)
    options.add_argument("--first-seed", type=int, default=5000)
    args = options.parse_args()
    for name in [args.only] if args.only else jobs:
        jobs[name](args)
