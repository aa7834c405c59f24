"""From what the user gave to a Dataset: which scans, and which classes."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from protopoint import io
from protopoint.classes import ClassSet
from protopoint.cloud import PointCloud
from protopoint.datasets import s3dis, scannet, semantickitti
from protopoint.datasets.dataset import Benchmark, Dataset, Scan
from protopoint.errors import DataError, SettingError

Data = str | Path | PointCloud
BENCHMARKS = (semantickitti.BENCHMARK, scannet.BENCHMARK, s3dis.BENCHMARK)


def open_dataset(
    data: Data | Iterable[Data],
    *,
    classes: ClassSet | str | Path | None = None,
    split: str | None = None,
    options: io.ReadOptions | None = None,
) -> Dataset:
    """Without `classes`, a benchmark has its official ones, and other data has one for each label found."""
    found, benchmark = find_scans(data, split=split, options=options)
    scans = [scan for scan in found if scan.labelled]
    # Without a split, a benchmark's test scans are passed over; within one, a missing label is a fault.
    if not scans or (split is not None and len(scans) < len(found)):
        raise DataError(f"{next(scan.path for scan in found if not scan.labelled)}: has no labels")
    if classes is None:
        classes = benchmark.classes if benchmark else _classes_found(scans)
    elif not isinstance(classes, ClassSet):
        classes = ClassSet.read(classes, asprs=_holds_asprs_codes(scans[0], options))
    return Dataset(classes, scans, benchmark.name if benchmark else None)


def find_scans(
    data: Data | Iterable[Data], *, split: str | None = None, options: io.ReadOptions | None = None
) -> tuple[list[Scan], Benchmark | None]:
    """The scans, labelled or not and none of them read yet, and the benchmark if they are all from one."""
    options = options or io.ReadOptions()
    scans: dict[object, Scan] = {}
    origins: list[Benchmark | None] = []
    for index, item in enumerate([data] if isinstance(data, Data) else data):
        if isinstance(item, PointCloud):
            name = f"cloud-{index}" if item.name == "cloud" else Path(item.name).name
            found, origin = [Scan(name, None, f"cloud-{index}", partial(_itself, item))], None
        else:
            found, origin = _scans_at(Path(item), split, options)
        origins.append(origin)
        for scan in found:
            scans.setdefault(scan.path.resolve() if scan.path else index, scan)
    if not scans:
        raise DataError("no data was given")
    if split is not None and not any(origins):
        names = ", ".join(benchmark.name for benchmark in BENCHMARKS)
        raise SettingError(f"--split {split}: only a benchmark's own folder has splits ({names})")
    return _named_apart(list(scans.values())), origins[0] if all(o is origins[0] for o in origins) else None


def _itself(cloud: PointCloud) -> PointCloud:
    return cloud


def _scans_at(path: Path, split: str | None, options: io.ReadOptions) -> tuple[list[Scan], Benchmark | None]:
    for benchmark in BENCHMARKS:
        if path.is_dir() and benchmark.recognises(path):
            if not (scans := benchmark.scans(path, split, options)):
                wanted = "scans" if split is None else f"scans of split {split}"
                raise DataError(f"{path}: this {benchmark.name} folder has no {wanted}")
            return scans, benchmark
    scans = []
    for file in io.find_clouds(path, options):
        name = file.relative_to(path).as_posix() if path.is_dir() else file.name
        scans.append(Scan(name, file, _place_of(file), partial(io.read, file, options)))
    return scans, None


def _place_of(file: Path) -> str:
    """Scans of one KITTI drive, or of one ScanNet room, are one place even outside their own layouts."""
    if file.parent.name == "velodyne":
        return str(file.parent.parent)
    room = re.match(r"scene\d{4}(?=_\d\d)", file.name)
    return room[0] if room else str(file)


def _named_apart(scans: list[Scan]) -> list[Scan]:
    uses = Counter(scan.name for scan in scans)
    return [replace(s, name=s.path.as_posix()) if uses[s.name] > 1 and s.path else s for s in scans]


def _holds_asprs_codes(scan: Scan, options: io.ReadOptions | None) -> bool:
    if scan.path is None:
        return scan.load().asprs
    if scan.path.suffix.lower() in (".las", ".laz"):
        return next(io.read_chunks(scan.path, options, points=1000)).asprs
    return False


def _classes_found(scans: list[Scan]) -> ClassSet:
    """Reads every scan once. A class is a thing if most of its points carry object ids."""
    points: Counter[int] = Counter()
    with_ids: Counter[int] = Counter()
    asprs = True
    for scan in scans:
        cloud = scan.load()
        if cloud.label is None:
            fields = f"; it has {', '.join(cloud.fields)}" if cloud.fields else ""
            raise DataError(f"{cloud.name}: has no labels; --label-field names their field{fields}")
        asprs &= cloud.asprs
        points.update(_counts(cloud.label))
        if cloud.instance is not None:
            with_ids.update(_counts(cloud.label[cloud.instance > 0]))
    try:
        classes = ClassSet.from_labels(points, asprs)
    except (DataError, SettingError) as error:
        others = f" and {len(scans) - 1} more" if len(scans) > 1 else ""
        raise DataError(f"{scans[0].path or scans[0].name}{others}: {error}") from None
    things = [n for n, code in zip(classes.names, classes.codes, strict=True) if 2 * with_ids[code] > points[code]]
    return classes.model_copy(update={"things": tuple(things)}) if things else classes


def _counts(codes: np.ndarray) -> dict[int, int]:
    values, counts = np.unique(codes, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))
