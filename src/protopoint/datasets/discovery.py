"""From what the user gave to a Dataset: which scans, and which classes."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from protopoint import io
from protopoint.datasets import s3dis, scannet, semantickitti
from protopoint.datasets.dataset import Benchmark, Dataset, Scan
from protopoint.errors import DataError, SettingError
from protopoint.io.class_names import names_in, words_of
from protopoint.io.columns import WORDS
from protopoint.io.files import walk, without_copies
from protopoint.io.kitti import labels_path
from protopoint.io.sidecars import LAS_SUFFIXES
from protopoint.io.summary import counts_of
from protopoint.vocabulary.classes import NO_CLASS_WORDS, ClassSet, spelling
from protopoint.vocabulary.cloud import PointCloud

log = logging.getLogger("protopoint")
Data = str | Path | PointCloud
BENCHMARKS = (semantickitti.BENCHMARK, scannet.BENCHMARK, s3dis.BENCHMARK)


def open_dataset(
    data: Data | Iterable[Data],
    *,
    classes: ClassSet | str | Path | None = None,
    split: str | None = None,
    options: io.ReadOptions | None = None,
    usual_split: str | None = None,
) -> Dataset:
    """Without `classes`, a benchmark has its official ones, and other data has one for each label found.

    `usual_split` stands in for `split` in a benchmark's folder that has scans of it.
    """
    found, benchmark = find_scans(data, split=split, options=options)
    scans = [scan for scan in found if scan.labelled]
    if split is None and 0 < len(usual := [scan for scan in scans if usual_split in scan.splits]) < len(scans):
        log.info("Using the %d scans of split %s, of %d; --split picks others", len(usual), usual_split, len(scans))
        scans = usual
    # Without a split, a benchmark's test scans are passed over; within one, a missing label is a fault.
    if not scans or (split is not None and len(scans) < len(found)):
        raise DataError(f"{next(scan.path for scan in found if not scan.labelled)}: has no labels")
    made_up_codes = False
    if classes is None:
        classes, made_up_codes = (benchmark.classes, False) if benchmark else _classes_found(scans)
    elif not isinstance(classes, ClassSet):
        classes = ClassSet.read(classes, asprs=_holds_asprs_codes(scans[0], options))
    scans = [replace(scan, load=partial(_with_codes, scan.load, classes)) for scan in scans]
    return Dataset(classes, scans, benchmark.name if benchmark else None, made_up_codes)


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
            found, origin = [Scan(name, None, f"cloud-{index}", partial(replace, item))], None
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
    originals = {None, *without_copies([scan.path for scan in scans.values() if scan.path], options)}
    distinct = [scan for scan in scans.values() if scan.path in originals]
    return _named_apart(distinct), origins[0] if all(o is origins[0] for o in origins) else None


def _scans_at(path: Path, split: str | None, options: io.ReadOptions) -> tuple[list[Scan], Benchmark | None]:
    for benchmark in BENCHMARKS:
        if path.is_dir() and (scans := benchmark.scans(path, options)):
            if split is not None and (split := split.lower().replace("_", "-")) not in benchmark.splits:
                raise SettingError(f"--split {split}: {benchmark.name} has {', '.join(benchmark.splits)}")
            if not (scans := [scan for scan in scans if split is None or split in scan.splits]):
                raise DataError(f"{path}: this {benchmark.name} folder has no scans of split {split}")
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
    if scan.path.suffix.lower() in LAS_SUFFIXES:
        return next(io.read_chunks(scan.path, options, points=1000)).asprs
    return False


def _with_codes(load: Callable[[], PointCloud], classes: ClassSet) -> PointCloud:
    """A label that is a word gets the code of the class of that name."""
    cloud = load()
    if cloud.label is not None or WORDS not in cloud.column_names:
        return cloud
    words, rows = words_of(cloud)
    codes = dict(zip(map(spelling, classes.names), classes.codes, strict=True))
    if others := sorted({*words} - {*codes, *NO_CLASS_WORDS}):
        log.warning("%s: labels %s are ignored, as no class has such a name", cloud.name, ", ".join(others[:10]))
    return replace(cloud, label=np.array([codes.get(word, -1) for word in words], np.int32)[rows])


def _classes_found(scans: list[Scan]) -> tuple[ClassSet, bool]:
    """And whether the labels are words. Reads every scan. A class is a thing if most of its points have ids."""
    points: Counter[Any] = Counter()  # by code, or by word
    with_ids: Counter[Any] = Counter()
    named: dict[int, dict[str, str]] = defaultdict(dict)  # by code: each name for it, and a file that gives it
    asprs = True
    for scan in scans:
        cloud = scan.load()
        if cloud.label is None and WORDS not in cloud.column_names:
            fields = f"; it has {', '.join(cloud.fields)}" if cloud.fields else ""
            raise DataError(f"{cloud.name}: has no labels; --label-field names their field{fields}")
        asprs &= cloud.asprs
        label = np.take(*words_of(cloud)) if cloud.label is None else cloud.label
        live = True if (withheld := cloud.withheld()) is None else ~withheld
        points.update(counts := counts_of(label[live]))
        for code, name in names_in(cloud).items():
            if code in counts:
                named[code].setdefault(spelling(name), cloud.name)
        if cloud.instance is not None:
            with_ids.update(counts_of(label[(cloud.instance > 0) & live]))
    codes = [label for label in points if not isinstance(label, str)]
    words = sorted(label for label in points if isinstance(label, str) and label not in NO_CLASS_WORDS)
    try:
        if codes and words:
            raise DataError("some labels are words and some are codes; --classes can give each word its code")
        classes = ClassSet.from_labels(codes or range(1, len(words) + 1), asprs, _agreed(named, asprs))
        if words:
            classes = ClassSet(classes=dict(zip(words, classes.classes.values(), strict=True)))
    except (DataError, SettingError, ValidationError) as error:
        others = f" and {len(scans) - 1} more" if len(scans) > 1 else ""
        cause = "its labels are too long for the names of classes" if isinstance(error, ValidationError) else error
        raise DataError(f"{scans[0].path or scans[0].name}{others}: {cause}") from None
    labels = {word: (word,) for word in words} or classes.classes
    things = [name for name, own in labels.items() if sum(2 * with_ids[label] - points[label] for label in own) > 0]
    return classes.model_copy(update={"things": tuple(things)}) if things else classes, bool(words)


def _agreed(named: dict[int, dict[str, str]], asprs: bool) -> dict[int, str]:
    """Each code's name. Producers of ASPRS-coded files word the same class in their own ways."""
    for code, files in named.items():
        if len(files) > 1 and not asprs:
            meanings = " and ".join(f"{name} in {Path(file).name}" for name, file in files.items())
            raise DataError(f"code {code} is {meanings}; give the files the same codes, or name them with --classes")
    return {code: next(iter(files)) for code, files in named.items()}


def files_read(path: Path) -> Iterator[Path | None]:
    """A scan's own files, and those that hold its labels."""
    yield from walk(path) if path.is_dir() else [path]
    if path.suffix.lower() == ".bin":
        yield labels_path(path)
    elif path.name.endswith(scannet.MESH):
        yield from scannet.label_files(path)


def files_in(data: Data | Iterable[Data] | None, options: io.ReadOptions | None) -> Iterator[Path | None]:
    """All that may be read for `data`, in any split."""
    for scan in find_scans(data, options=options)[0] if data else ():
        yield from files_read(scan.path) if scan.path else ()
