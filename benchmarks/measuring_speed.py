"""What boxes, terrain, clearances and bags cost, each beside a plain run on the same input."""

from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import parser, row, seconds
from large_files import repeat_tile, run
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

import protopoint as pp

CLOUD = "sensor_msgs/msg/PointCloud2"
FLOAT32 = 7
LARGE = 5_000_000  # points


def record(sweeps: list[Path], folder: Path) -> Path:
    store = get_typestore(Stores.LATEST)
    new = store.types
    names = "x", "y", "z", "intensity"
    fields = [new["sensor_msgs/msg/PointField"](name, 4 * place, FLOAT32, 1) for place, name in enumerate(names)]
    with rosbag2.Writer(folder, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
        topic = writer.add_connection("/points", CLOUD, typestore=store)
        for second, path in enumerate(sweeps):
            header = new["std_msgs/msg/Header"](new["builtin_interfaces/msg/Time"](second, 0), "lidar")
            data = np.fromfile(path, np.uint8)
            message = new[CLOUD](header, 1, len(data) // 16, fields, False, 16, len(data), data, True)
            writer.write(topic, second * 10**9, store.serialize_cdr(message, CLOUD))
    return next(folder.glob("*.mcap"))


def bags(args, folder: Path) -> None:
    model, paths = pp.load("street"), sorted((args.data / "street/val").rglob("*.bin"))
    row("Sweeps", "`model.segment`, s", "Bag to bag by the API, s", "By the command, s")
    for count in (3, 60):
        sweeps = list(islice(cycle(paths), count))
        bag, output = record(sweeps, folder / f"{count}"), folder / "out.mcap"
        clouds = [pp.PointCloud(cloud.xyz, intensity=cloud.intensity) for cloud in map(pp.read, sweeps)]
        jobs = (
            lambda clouds=clouds: [model.segment(cloud) for cloud in clouds],
            partial(pp.segment_files, bag, output, model, overwrite=True),
        )
        whole = run("-m", "protopoint", "segment", bag, "-o", output, "--overwrite")
        row(count, *(f"{time:.2f}" for time in seconds(*jobs, repeats=1)), whole.seconds)


def files(args, folder: Path) -> None:
    table = {"objects": folder / "out.gpkg"}
    jobs = {
        "Power line": ("aerial", "world/val/netherlands_powerline_12an2.laz", table | {"clearance": 5}),
        "Road inventory": ("street", "sensors/oakland_mobile.laz", table | {"dtm": folder / "out.tif"}),
    }
    row("Job", "Input", "Plain, by the API, s", "With its products, s", "The same by the command, s")
    for job, (name, tile, options) in jobs.items():
        repeat_tile(args.data / tile, large := folder / "large.laz", LARGE, shuffled=False, format_6=False)
        flags = [word for option, value in options.items() for word in (f"--{option}", value)]
        for size, source in {"One tile": args.data / tile, f"{LARGE:,} points": large}.items():
            plain = partial(pp.segment_files, source, folder / "out.laz", pp.load(name), overwrite=True)
            times = seconds(plain, partial(plain, **options), repeats=1)
            whole = run("-m", "protopoint", "segment", source, "-o", folder / "out.laz", "--overwrite", *flags)
            row(job, size, *(f"{time:.2f}" for time in times), whole.seconds)


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    with TemporaryDirectory() as scratch:
        bags(arguments, Path(scratch))
        files(arguments, Path(scratch))
