"""Ten brush strokes in the viewer, each on the largest wrong patch: how much of it they fix, and what they break.

A stroke is the page's own request. It is made with the default brush, from the side that shows most of the patch, and
zoomed in until the brush is 3, 6 or 12 points wide. Its middle stays on the patch, so its rim grazes what is around.
"""

from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from clicks import SETS, spread_over
from common import classes_of, parser, row, val_clouds
from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import protopoint as pp
from protopoint.instances.components import components
from protopoint.support.progress import silent
from protopoint.viewer import Session
from protopoint.viewer.actions import Brush
from protopoint.viewer.selecting import Sight

STROKES, RADIUS = 10, 14
WIDTHS = 3, 6, 12  # of the brush, in points
WIDEST = 2000  # pixels across a patch
FEWEST = 100  # right points of a class, for a share of them to mean something
SIDES = [(0, 89), *product(range(0, 360, 90), (35, -20))]  # azimuth and elevation


def wrong_patch(session: Session, truth: np.ndarray, found: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """The rows of the largest clump that has one true class and one wrong one."""
    wrong, patches = (truth >= 0) & (truth != found) & ~skipped, []
    for true, called in np.unique(np.column_stack([truth, found])[wrong], axis=0):
        rows = np.flatnonzero(wrong & (truth == true) & (found == called))
        clumps = components(session.points.xyz[rows], 1.5 * session.labelling.link)
        patches.append(rows[clumps == np.bincount(clumps).argmax()])
    return max(patches, key=len)


def sight_of(session: Session, patch: np.ndarray, width: int, azimuth: float, elevation: float) -> Sight:
    """The screen is as large as the patch needs. What lies well in front is cut away, like a ceiling or a near wall."""
    xyz, spacing = session.points.xyz[patch] - session.display.origin, session.display.spacing
    turn, tilt = np.radians([azimuth, elevation])
    back = np.array([np.sin(turn) * np.cos(tilt), -np.cos(turn) * np.cos(tilt), np.sin(tilt)])
    right = np.array([np.cos(turn), np.sin(turn), 0])
    middle, reach = (xyz.min(0) + xyz.max(0)) / 2, np.linalg.norm(np.ptp(xyz, axis=0))
    pixel = max(width * spacing / (2 * RADIUS), reach / WIDEST)  # metres
    side = int(1.3 * reach / pixel) + 8 * RADIUS
    lens = 1 / np.tan(np.radians(16))
    eye = middle + back * lens * side * pixel / 2
    axes = np.array([right * lens, np.cross(back, right) * lens, 0 * back, -back])
    matrix = np.column_stack([axes, -axes @ eye]).ravel(order="F").tolist()
    slab = {"normal": tuple(back), "low": -1e9, "high": (xyz @ back).max() + 10 * spacing}
    drawn = {"front_only": True, "diameter": 1.9 * spacing, "limits": (1.6, 14)}
    return Sight.model_validate({"matrix": matrix, "width": side, "height": side, "slab": slab} | drawn)


def stroke_on(session: Session, patch: np.ndarray, code: int, width: int) -> Brush:
    """It goes to and fro until every visible point of the patch is under the paint."""
    xyz, among = session.points.xyz, np.isin(np.arange(len(session.cloud)), patch)
    sights = [sight_of(session, patch, width, *side) for side in SIDES]
    seen = [sight.takes(xyz, session.labelling.codes, session.display, among) for sight in sights]
    sight, visible = max(zip(sights, seen, strict=True), key=lambda pair: pair[1].sum())
    places = np.column_stack([xyz[visible] - session.display.origin, np.ones(visible.sum())])
    clip = places @ np.reshape(sight.matrix, (4, 4))
    bare = (1 + clip[:, :2] / clip[:, 3:] * [1, -1]) * sight.width / 2

    dabs = []
    while len(bare):
        # Of the dabs that cover the next bare point, the one that covers most
        near = bare[np.hypot(*(bare - bare[bare[:, 0].argmin()]).T) <= 0.9 * RADIUS]
        covers = cdist(near, bare) <= 0.9 * RADIUS
        best = covers.sum(axis=1).argmax()
        dabs.append(near[best])
        bare = bare[~covers[best]]
    order, parents = depth_first_order(minimum_spanning_tree(cdist(dabs, dabs)), 0, directed=False)
    walk = [0]
    for dab in order[1:]:
        while walk[-1] != parents[dab]:
            walk.append(parents[walk[-1]])
        walk.append(dab)
    trail = [tuple(dabs[dab].tolist()) for dab in walk]
    return Brush(revision=session.revision, sight=sight, trail=trail, radius=RADIUS, act="teach", code=code)


def oracle_takes(session: Session, truth: np.ndarray, found: np.ndarray, patch: np.ndarray, under: np.ndarray):
    """The rows that an oracle would change, which is told the true class of every point but the one that it judges.

    It ranks the painted points of the patch's class by their neighbours' true classes, and takes just enough of them to
    fix 90% of those that are in the patch.
    """
    graph, alike = session.labelling.footing.graph, np.flatnonzero(found == found[patch[0]])
    places = np.column_stack([session.points.xyz[alike] / graph.step, 3 * graph.looks[graph.nodes.node_of[alike]]])
    painted = alike[under[alike]]
    gaps, near = KDTree(places).query(places[under[alike]], range(2, 7))
    weights = (gaps + 0.1) ** -2
    votes = np.sum(weights * (truth[alike.take(near, mode="clip")] == truth[patch[0]]), axis=1)
    ranked = painted[np.argsort(-votes / weights.sum(axis=1).clip(1e-9), kind="stable")]
    fixed = np.cumsum(np.isin(ranked, patch))
    return ranked[: np.searchsorted(fixed, 0.9 * fixed[-1]) + 1]


def measure_strokes(
    session: Session, labels: np.ndarray, classes: pp.ClassSet, width: int, count: int = STROKES
) -> np.ndarray:
    """A row for each stroke, of six shares in %.

    They are: of the points under the brush, those of a second class; of the patch, those that are now right; the same
    of the patch's visible points; of the worst class's right points, those that are broken so far; the same, without
    the patches' own wrong classes under the brush; and the same for the oracle.
    """
    truth, found = classes.encode(labels), classes.encode(session.labelling.codes)
    right = [own for own in ((truth == n) & (found == n) for n in range(len(classes))) if own.sum() >= FEWEST]
    skipped, results = session.legend.read(labels) == session.legend.blank, []
    painted_over, by_oracle = np.zeros((2, len(labels)), bool)
    for _ in range(count):
        patch = wrong_patch(session, truth, found, skipped)
        brush = stroke_on(session, patch, int(np.bincount(session.legend.read(labels[patch])).argmax()), width)
        under = brush.sight.takes(session.points.xyz, session.labelling.codes, session.display, **brush.reach(session))
        grazed = ~np.isin(found[under], [found[patch[0]], truth[patch[0]]])
        painted_over |= under & (found == found[patch[0]])
        taken = oracle_takes(session, truth, found, patch, under)
        by_oracle[taken] = truth[taken] != truth[patch[0]]
        brush.run(session, silent)
        found, skipped[patch] = classes.encode(session.labelling.codes), True
        wrong = found != truth
        broken = [max(points[own].mean() for own in right) for points in (wrong, wrong & ~painted_over, by_oracle)]
        results.append([grazed.mean(), 1 - wrong[patch].mean(), 1 - wrong[patch[under[patch]]].mean(), *broken])
    return 100 * np.array(results)


def learning(args) -> None:
    """Wrong points before and after Learn, after two strokes and after ten."""
    row("Scan", "Strokes", "Wrong points before Learn", "After")
    for name in args.sets:
        model = pp.load(SETS[name][1])
        classes = classes_of(args, name) if name == "aerial" else model.classes
        for cloud, strokes in product(spread_over(val_clouds(args, name), args.scans), (2, STROKES)):
            with TemporaryDirectory() as folder:
                session = Session(replace(cloud, label=None), model, folder=Path(folder))
                measure_strokes(session, cloud.label, classes, WIDTHS[0], strokes)
                truth, before = classes.encode(cloud.label), session.labelling.codes
                session.learn(args.learn)
                wrong = [(truth >= 0) & (classes.encode(codes) != truth) for codes in (before, session.labelling.codes)]
            row(Path(cloud.name).stem, strokes, *(f"{points.sum():,}" for points in wrong))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="*", default=["aerial", "office"], choices=SETS)
    options.add_argument("--scans", type=int, default=4, help="of each set, spread over val/")
    options.add_argument("--learn", type=float, metavar="MINUTES", help="measure Learn instead")
    args = options.parse_args()
    if args.learn:
        return learning(args)
    row(
        "Scan",
        "Brush, points",
        "Grazed, %",
        "Fixed: mean",
        "least",
        "Fix 90%",
        "Of the visible",
        "Broken",
        "Not painted over",
        "By the oracle",
    )
    for name in args.sets:
        model = pp.load(SETS[name][1])
        classes = classes_of(args, name) if name == "aerial" else model.classes
        for cloud, width in product(spread_over(val_clouds(args, name), args.scans), WIDTHS):
            with TemporaryDirectory() as folder:
                session = Session(replace(cloud, label=None), model, folder=Path(folder))
                grazed, fixed, visible, *broken = measure_strokes(session, cloud.label, classes, width).T
            fixes = fixed.mean(), fixed.min(), np.sum(fixed >= 90), np.sum(visible >= 90)
            row(Path(cloud.name).stem, width, grazed.mean(), *fixes, *(f"{one.max():.2f}" for one in broken))


if __name__ == "__main__":
    main()
