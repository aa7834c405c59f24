"""The forest model beside treeX, on real pines; and its memory on a plot as dense as a tripod's.

python benchmarks/forest_plots.py DATA [--treex PYTHON] [--millions 100] [--picture]

PYTHON is that of an environment with `pip install torch pointtree==1.0.1`.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import laspy
import numpy as np
from large_files import run
from scipy.spatial import KDTree

PLOTS = {"pines_crowded": "tls", "pines_open": "tls", "plot_pine_plantation": "tls", "plot_drone": "uls"}  # presets
WOOD = 64
SAME_STEM, CLOSE = 0.3, 0.02  # metres


class Trees(NamedTuple):
    instance: np.ndarray
    stems: np.ndarray  # x, y and diameter
    seconds: float  # of CPU, from points in memory


def write_dense_plot(source: Path, path: Path, points: int) -> None:
    """Four copies of a plot side by side, drawn from again and again, most often near five tripods."""
    plot, rng = laspy.read(source).xyz, np.random.default_rng(0)
    plot -= plot.min(axis=0)
    xyz = np.concatenate([plot + np.ptp(plot, axis=0) * [x, y, 0] for x in (0, 1) for y in (0, 1)])
    tripods = xyz.max(axis=0) * [(0.5, 0.5, 0.1), (0.2, 0.2, 0.1), (0.8, 0.2, 0.1), (0.2, 0.8, 0.1), (0.8, 0.8, 0.1)]
    header = laspy.LasHeader(point_format=6)
    header.scales = [0.001] * 3
    with laspy.open(path, "w", header=header) as writer:
        for tripod in tripods:
            odds = 1 / np.square(xyz - tripod).sum(axis=1).clip(4)
            rows = np.arange(len(xyz)).repeat(rng.multinomial(points // len(tripods), odds / odds.sum()))
            for part in np.array_split(rows, len(rows) // 1_000_000 + 1):
                records = laspy.ScaleAwarePointRecord.zeros(len(part), header=header)
                records.x, records.y, records.z = (xyz[part] + rng.normal(0, 0.005, (len(part), 3))).T
                writer.write_points(records)


def ours(model, xyz: np.ndarray) -> Trees:
    import protopoint as pp

    for _ in range(2):  # the first loads the kernels
        began, cloud = time.process_time(), pp.PointCloud(xyz)
        result = model.segment(cloud)
        stems = pp.object_table(cloud, result).select("base_x", "base_y", "stem_diameter").drop_nulls().to_numpy()
    return Trees(result.instance, stems, time.process_time() - began)


def scores(trees: Trees, plot: Path) -> np.ndarray:
    """The trees found at an IoU of 0.5, the diameters close to the field's, the false stems, and the true trees."""
    field = np.loadtxt(plot.with_suffix(".csv"), delimiter=",", skiprows=1)
    truth, instance = np.asarray(laspy.read(plot)["instance"], int), trees.instance.astype(int)
    shared = np.zeros((truth.max() + 1, instance.max() + 1))
    np.add.at(shared, (truth, instance), 1)
    overlaps = shared / (shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared)
    gaps, nearest = KDTree(trees.stems[:, :2]).query(field[:, 1:3])
    is_close = (gaps < SAME_STEM) & (np.abs(trees.stems[nearest, 2] - field[:, 3]) <= CLOSE)
    is_false = KDTree(field[:, 1:3]).query(trees.stems[:, :2])[0] > SAME_STEM
    return np.array([(overlaps[1:, 1:] > 0.5).sum(), is_close.sum(), is_false.sum(), len(field)])


def compare(data: Path, model_name: str, treex: str | None, folder: Path) -> None:
    import protopoint as pp

    model, totals = pp.load(model_name, "cpu"), {"protopoint": np.zeros(4), "treeX": np.zeros(4)}
    for name, preset in PLOTS.items():
        plot = data / f"{name}.laz"
        found = {"protopoint": ours(model, laspy.read(plot).xyz)}
        outputs = "-o", folder / "out.laz", "--objects", folder / "trees.csv", "--overwrite"
        whole = {"protopoint": run("-m", "protopoint", "segment", plot, "--model", model_name, *outputs)}
        if treex:
            whole["treeX"] = run(
                Path(__file__).parent / "peers/treex.py", plot, preset, folder / "x.npz", program=treex
            )
            found["treeX"] = Trees(**np.load(folder / "x.npz"))
        for tool, trees in found.items():
            seconds = f"{trees.seconds:5.1f} CPU s in memory, {whole[tool].cpu_seconds:5.1f} as a process"
            print(f"{name:21} {tool:10} {len(trees.stems):2} diameters, {seconds}", flush=True)
            if plot.with_suffix(".csv").exists():
                totals[tool] += scores(trees, plot)
    for tool, (hits, close, false, trees) in totals.items():
        if trees:
            print(f"{tool}: of {trees:g} pines, {hits:g} found and {close:g} diameters close; {false:g} false stems")

    tree = laspy.read(data / "wood_and_leaves.laz")
    is_wood, said_wood = np.asarray(tree.classification) == WOOD, model.segment(tree.xyz).nearest_class == WOOD
    print(f"Wood IoU of the tropical tree: {(is_wood & said_wood).sum() / (is_wood | said_wood).sum():.1%}")


def draw(model_name: str) -> None:
    """The guide's picture."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle

    import protopoint as pp
    from protopoint.pictures import palette
    from protopoint.pictures.render import render
    from protopoint.simulation import simulate

    choices = {"world": "conifers", "scanner": "tripods", "size": 20, "points": 900_000, "keeps_ground": True}
    cloud = pp.PointCloud(simulate("forest", 2, **choices, spacing=0.0).xyz)
    result = pp.load(model_name).segment(cloud)
    by_class = palette.label_colours(result.nearest_class, result.classes)
    by_class[result.nearest_class == WOOD] = 150, 50, 20
    figure = Figure((12, 4.8), layout="constrained", facecolor=np.divide(palette.PAPER, 255))
    panels = figure.subplots(1, 3)
    views = {"Classes": by_class, "Trees": palette.object_colours(result.instance, palette.BACKDROP)}
    for panel, (title, colours) in zip(panels, views.items(), strict=False):
        panel.imshow(render(cloud.xyz, colours, (520, 600), elevation=12))
        panel.set_title(title)
        panel.set_axis_off()
    table = pp.object_table(cloud, result)
    trees = table.filter(table["class"] == "tree").select("base_x", "base_y", "stem_diameter")
    for x, y, diameter in trees.iter_rows():
        panels[2].plot(x, y, "k," if diameter else "kx")
        if diameter:
            panels[2].add_patch(Circle((x, y), 1.5 * diameter, color="sienna"))
            panels[2].annotate(f"{100 * diameter:.0f}", (x, y), (6, 5), textcoords="offset points")
    panels[2].set(aspect="equal", title="Stems, with their diameters in cm", xlabel="m")
    figure.savefig(Path(__file__).parents[1] / "docs/images/forest.jpg", dpi=110, pil_kwargs={"quality": 88})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="forest")
    parser.add_argument("--treex", metavar="PYTHON")
    parser.add_argument("--millions", type=float, help="measure the memory for so many points, and nothing else")
    parser.add_argument("--picture", action="store_true", help="draw the guide's picture, and nothing else")
    parser.add_argument("--write-into", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    data = options.data / "forest"
    if options.picture:
        return draw(options.model)
    if options.write_into:
        return write_dense_plot(data / "pines_open.laz", options.write_into, int(options.millions * 1e6))

    with TemporaryDirectory() as name:
        folder = Path(name)
        if not options.millions:
            return compare(data, options.model, options.treex, folder)
        plot, table = folder / "dense.laz", folder / "trees.csv"
        run(__file__, options.data, "--write-into", plot, "--millions", options.millions)
        outputs = "-o", folder / "out.laz", "--objects", table, "--dtm", folder / "dtm.tif", "--height"
        cost = run("-m", "protopoint", "segment", plot, "--model", options.model, *outputs)
        trees = table.read_text().count(',"tree","tree",')
        print(f"{options.millions:g}M points: {cost}; {trees} of its 60 trees listed")


if __name__ == "__main__":
    main()
