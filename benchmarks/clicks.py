"""mIoU against clicks in the viewer, for a room, a street and an aerial tile; and the time that a stroke takes.

Each click teaches one point its true class: in the middle of the largest error, or of the place that the page
suggests. Redraws docs/images/clicks.png.
"""

import threading
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from common import classes_of, parser, row, val_clouds

import protopoint as pp
from protopoint.instances.components import components
from protopoint.metrics import SemanticMeter
from protopoint.pictures.curves import charts
from protopoint.simulation import simulate
from protopoint.viewer import Session, Viewer

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "clicks.png"
SETS = {"office": ("Room", "indoor"), "street": ("Street", "street"), "aerial": ("Aerial tile", "aerial")}
WAYS = {  # what the page starts from, whether its suggestions are followed, and the line's style
    "Ready model": ("model", False, {"color": "#0b62b8"}),
    "Ready model, suggested places": ("model", True, {"color": "#0b62b8", "linestyle": ":"}),
    "No classes": ("none", False, {"color": "#c45000"}),
}
SHOWN = (0, 5, 10, 20, 40, 60)


def middle_of(session: Session, nodes: np.ndarray) -> int:
    """The point of a place that is well inside it, and near its centre."""
    footing = session.labelling.footing
    inside = footing.graph.smoothed(np.isin(np.arange(len(footing.graph)), nodes).astype(np.float32), 3)[nodes]
    away = np.linalg.norm(footing.graph.xyz[nodes] - footing.graph.xyz[nodes].mean(0), axis=1)
    return footing.nodes.rows[nodes[np.argmin((away + 1) / (inside**4 + 1e-6))]]


def largest_error(session: Session, truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The nodes of the largest clump of one true class that is wrong."""
    footing, errors = session.labelling.footing, [np.zeros(1, int)]
    wanted, got = truth[footing.nodes.rows], found[footing.nodes.rows]
    for index in np.unique(wanted[(wanted >= 0) & (wanted != got)]):
        nodes = np.flatnonzero((wanted == index) & (got != index))
        clumps = components(footing.graph.xyz[nodes], 2.0)
        errors.append(nodes[clumps == np.bincount(clumps, footing.nodes.sizes[nodes]).argmax()])
    return max(errors, key=lambda nodes: footing.nodes.sizes[nodes].sum())


def curve(session: Session, labels: np.ndarray, classes: pp.ClassSet, suggested: bool, clicks: int) -> list[float]:
    truth, scores = classes.encode(labels), []
    while True:
        meter, found = SemanticMeter(classes.names), classes.encode(session.labelling.codes)
        meter.add(truth, found)
        scores.append(np.mean([meter.scores().iou[classes.names[index]] for index in np.unique(truth[truth >= 0])]))
        if len(scores) > clicks:
            return scores
        places = session.labelling.suggestions[:1] if suggested else [largest_error(session, truth, found)]
        if not places:
            continue
        point = middle_of(session, places[0])
        code = int(session.labelling.codes[point])  # where the data has no label, the click agrees with the page
        if truth[point] >= 0:
            code = int(labels[point] if labels[point] in session.legend.names else classes.codes[truth[point]])
            if not session.legend.owner(code):
                session.add_class(f"class {code}", code)
            code = int(session.legend.read(np.array([code]))[0])
        session.label(np.arange(len(labels)) == point, code, teach=code != session.legend.blank)


def spread_over(clouds: list[pp.PointCloud], count: int) -> list[pp.PointCloud]:
    return [clouds[(2 * number + 1) * len(clouds) // (2 * count)] for number in range(count)]


def stroke_seconds(folder: Path) -> None:
    """From the request until the page has the labels and colours that it draws."""
    cloud = simulate("aerial", 1, world="suburb", scanner="linear", size=400, density=8)
    cloud = cloud.select(np.sort(np.argsort(np.abs(cloud.xyz[:, :2] - cloud.xyz[:, :2].mean(0)).max(1))[:1_000_000]))
    began, session = time.perf_counter(), Session(replace(cloud, label=None), pp.load("aerial"), folder=folder)
    opening, viewer, times = time.perf_counter() - began, Viewer(session), []
    threading.Thread(target=viewer.serve, daemon=True).start()
    half, rng = session.display.box[1, :2].max(), np.random.default_rng(0)
    matrix = [4, 0, 0, 0, 0, 4, 0, 0, 0, 0, 0, -1, 0, 0, 0, 4 * half]
    sight = {"matrix": matrix, "width": 800, "height": 800, "front_only": True, "diameter": 0.5, "limits": [1.6, 14]}
    with httpx.Client(base_url=viewer.url + "api/", trust_env=False, timeout=60) as page:
        origin = {"Origin": str(page.base_url.join("/")).rstrip("/")}
        for _ in range(31):
            trail = (rng.uniform(100, 700, 2) + rng.normal(0, 30, (3, 2))).tolist()
            stroke = {"trail": trail, "radius": 14, "sight": sight, "act": "teach", "code": int(rng.choice([2, 5, 6]))}
            began = time.perf_counter()
            page.post("brush", json={"revision": session.revision} | stroke, headers=origin).raise_for_status()
            page.get("codes"), page.get("class")
            times.append(time.perf_counter() - began)
    row("Points", "Opening, s", "First stroke, s", "Median of 30 more", "Slowest")
    row(f"{len(cloud):,}", opening, *(f"{one:.2f}" for one in (times[0], np.median(times[1:]), max(times[1:]))))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="*", default=list(SETS), choices=SETS)
    options.add_argument("--scans", type=int, default=2, help="of each set, spread over val/")
    args = options.parse_args()
    with TemporaryDirectory() as folder:
        stroke_seconds(Path(folder))
    if not args.sets:
        return
    figure, panels = charts(len(args.sets))
    row("mIoU", "", *(f"{count} clicks" for count in SHOWN))
    for name, panel in zip(args.sets, panels, strict=True):
        (title, model), classes, clouds = SETS[name], classes_of(args, name), val_clouds(args, name)
        classes = classes if name == "aerial" else pp.load(model).classes  # producers' vegetation bands differ
        clouds = spread_over(clouds, args.scans)
        for way, (start, suggested, style) in WAYS.items():
            curves = []
            for cloud in clouds:
                with TemporaryDirectory() as folder:
                    session = Session(replace(cloud, label=None), pp.load(model), labels=start, folder=Path(folder))
                    curves.append(curve(session, cloud.label, classes, suggested, SHOWN[-1]))
            row(title, way, *np.mean(curves, axis=0)[list(SHOWN)])
            panel.plot(np.mean(curves, axis=0), label=way, linewidth=2, **style)
        panel.set(title=title, xlabel="clicks", ylabel="mIoU", ylim=(0, 100))
    panels[-1].legend(loc="lower right", frameon=False)
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    main()
