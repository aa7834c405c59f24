"""What the accuracy benchmarks share: their options, trained models kept between runs, timing and tables."""

import argparse
import hashlib
import time
from pathlib import Path

import numpy as np

import protopoint as pp
from protopoint.datasets import open_dataset


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="the folder with aerial/, office/, street/, home/ and trees/")
    options.add_argument("--minutes", type=float, default=5, help="of each training")
    options.add_argument("--epochs", type=float, help="a budget in place of --minutes, which repeats exactly")
    options.add_argument("--models", type=Path, default=Path("runs/benchmarks"), help="empty it to train anew")
    return options


def classes_of(args: argparse.Namespace, name: str) -> pp.ClassSet:
    return open_dataset(args.data / name / "train", classes=args.data / name / "classes.toml").classes


def trained(
    args: argparse.Namespace,
    name: str,
    settings: dict | None = None,
    classes: pp.ClassSet | None = None,
    seed: int = 0,
    start_from: str = "scratch",
    files: list[Path] | None = None,
) -> pp.Model:
    """A model of the set's train/ folder, or of these `files`. Benchmarks that ask for the same one share it."""
    classes = classes or classes_of(args, name)
    asked = [sorted((settings or {}).items()), classes.model_dump_json(), seed, *(file.name for file in files or ())]
    key = hashlib.sha256(repr(tuple(asked)).encode()).hexdigest()
    length = f"{args.epochs:g}epochs" if args.epochs else f"{args.minutes:g}min"
    path = args.models / f"{name}-{start_from}-{length}-{key[:8]}.safetensors"
    if not path.exists():
        budget = {"epochs": args.epochs} if args.epochs else {"minutes": args.minutes}
        data = files or args.data / name / "train"
        pp.train(data, classes=classes, settings=settings, seed=seed, start_from=start_from, **budget).save(path)
    return pp.load(path)


def val_clouds(args: argparse.Namespace, name: str) -> list[pp.PointCloud]:
    return [scan.load() for scan in open_dataset(args.data / name / "val", classes=classes_of(args, name)).scans]


def seconds(*jobs, repeats: int = 9) -> list[float]:
    """The median time of each job. They take turns, so that a busy moment slows all alike."""
    times = np.zeros((repeats + 1, len(jobs)))
    for turn, number in np.ndindex(times.shape):
        began = time.perf_counter()
        jobs[number]()
        times[turn, number] = time.perf_counter() - began
    return np.median(times[1:], axis=0).tolist()


def segmenting(model, clouds: list[pp.PointCloud], **options):
    return lambda: [model.segment(cloud, **options) for cloud in clouds]


def row(*cells) -> None:
    """A line of a Markdown table."""
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
