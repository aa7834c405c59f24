"""The check before a delivery, as one HTML file. It has no script and fetches nothing."""

import io
import shlex
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.catalogue import form_of
from protopoint.io.atomic import whole_file
from protopoint.ops.morphology import dilated
from protopoint.pictures import palette
from protopoint.pictures.page import data_url, filled_template
from protopoint.products.cells import DOUBTFUL
from protopoint.products.clearance import MOST_LISTED, nearest_first
from protopoint.products.kinds import CLUTTER, PICTURES, Kind, picture_of
from protopoint.products.lattice import GroundCell
from protopoint.products.markers import LABEL, RING, Marker, Sheet
from protopoint.products.overview import LISTED, OBJECTS_KEPT, Overview, Place, largest_objects
from protopoint.products.parts import UNKNOWN_NAME
from protopoint.products.spikes import LEAST_RISE
from protopoint.support.threads import each
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.frame import parse_crs, unit_name

_SPARSE, _DENSE = (240, 244, 250), (20, 60, 130)
_DENSITY_WINDOW = 7  # cells; a single one holds too few pulses to tell a density
_OTHER = "other"
_FINEST_DECIMALS = 6  # enough for degrees


class Finding(NamedTuple):
    """A place worth a look."""

    place: Place
    file: str | None  # that holds it
    at: tuple[float, ...]  # where the viewer should go in that file
    id: int | None = None  # of the object that is there
    name: str = ""  # of its class


class Listing(NamedTuple):
    letter: str  # that its places' markers begin with
    title: str
    note: str
    measure: str  # what a place's size is
    digits: int  # of that
    findings: list[Finding]


@dataclass
class Delivery:
    """What the report says of the files."""

    name: str
    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # by file, then by class
    failed: dict[str, str] = field(default_factory=dict)  # file -> why
    kinds: list[Kind] = field(default_factory=list)
    unsorted: int = 0  # objects that fit none of the kinds, where there may be no more
    clearance: float | None = None  # metres
    paths: dict[str, Path] = field(default_factory=dict)  # by file: its labelled copy, or else the input
    file_of_cells: dict[str, str] = field(default_factory=dict)  # by the name of its cells
    is_written: bool = True  # there are labelled copies
    model: str | None = None  # if the user named it
    _encroachments: list[list[float]] = field(default_factory=list)  # each with its file's number last
    _objects: list[list[float]] = field(default_factory=list)
    _largest_part: dict[float, tuple[Place, str]] = field(default_factory=dict)  # of each of those, and its file

    def add(
        self, name: str, points: int, counts: dict[str, int], objects: list[list[float]], shares_ids: bool = True
    ) -> None:
        """`objects` are its `unknown_objects`."""
        self.counts[name] = counts | {_OTHER: counts.get(_OTHER, 0) + points - sum(counts.values())}
        scope = 0 if shares_ids else len(self.counts) << 32
        parts = [[scope + number, *rest] for number, *rest in objects]
        for key, *sums in parts:
            part = _centre(*sums), name
            self._largest_part[key] = max(part, self._largest_part.get(key, part))
        self._objects = largest_objects(np.reshape(self._objects + parts, (-1, 5)))[: 10 * OBJECTS_KEPT]
        self._largest_part = {key: self._largest_part[key] for key, *_ in self._objects}

    def add_encroachments(self, found: list[list[float]], shares_ids: bool) -> None:
        """Of the file that was added last."""
        file = len(self.counts) - 1
        scope = 0 if shares_ids else (file + 1) << 32
        parts = self._encroachments + [[scope + number, *rest, file] for number, *rest in found]
        self._encroachments = nearest_first(np.reshape(parts, (-1, 7)))

    def encroachments(self, classes: ClassSet) -> list[Finding]:
        """Each is at its point that is nearest to a wire, with that distance for its size."""
        files, names = list(self.counts), dict(zip(classes.codes, classes.names, strict=True))
        found = []
        for key, distance, code, x, y, z, file in self._encroachments:
            name = names.get(int(code), UNKNOWN_NAME)
            found.append(Finding(Place(distance, x, y, z), files[int(file)], (x, y, z), int(key) % 2**32, name))
        return found

    def largest_unknown(self) -> list[Finding]:
        """An object that lies in several files is looked at in the one that holds most of it."""
        found = []
        for key, *sums in self._objects[:LISTED]:
            part, file = self._largest_part[key]
            found.append(Finding(_centre(*sums), file, (part.x, part.y), int(key) % 2**32))
        return found

    def view_command(self, finding: Finding, decimals: int) -> str:
        """For the shell of the machine that made the report. It is empty where no file holds the place."""
        if finding.file not in self.paths:
            return ""
        path = str(self.paths[finding.file])
        words = ["protopoint", "view", f"./{path}" if path.startswith("-") else path]
        words += ["--at", ",".join(f"{value:.{decimals}f}" for value in finding.at)]
        words += ["--model", self.model] if self.model else []
        return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _centre(points: float, x: float, y: float, z: float) -> Place:
    """From the sums of an object's coordinates."""
    return Place(points, x / points, y / points, z / points)


def hillshade(heights: ndarray, width: float, depth: float) -> ndarray:
    """From 0 to 1, lit from the north-west at 45 degrees. Rows run from the north; a pixel is `width` by `depth`."""
    padded = np.pad(heights, 1, constant_values=np.nan)
    east = np.nan_to_num(padded[1:-1, 2:] - padded[1:-1, :-2]) / (2 * width)
    north = np.nan_to_num(padded[:-2, 1:-1] - padded[2:, 1:-1]) / (2 * depth)
    return ((east / 2 - north / 2 + np.sqrt(0.5)) / np.sqrt(1 + east**2 + north**2)).clip(0, 1)


def write_report(path: Path, overview: Overview | None, classes: ClassSet, delivery: Delivery, overwrite: bool) -> None:
    """With no `overview`, the page has no maps."""
    whole = sum(map(Counter, delivery.counts.values()), Counter[str]())
    colours = {_OTHER: palette.NO_CLASS, "(unknown)": palette.UNKNOWN}
    colours |= zip(classes.names, palette.class_colours(classes), strict=True)
    page = filled_template(
        __package__,
        "report.html",
        delivery=delivery,
        whole=whole,
        shown={name: colours[name] for name in (*classes.names, "(unknown)", _OTHER) if whole[name]},
        pictures=list(each(_picture, delivery.kinds[:PICTURES])),
        most_pictures=PICTURES,
        **(_mapped(overview, classes, delivery) if overview else {"maps": None, "decimals": _FINEST_DECIMALS}),
    )
    with whole_file(path, overwrite) as draft:
        draft.write_text(page, encoding="utf-8")


def _picture(kind: Kind) -> str:
    assert kind.points is not None
    is_unknown = next(iter(kind.counts)) == UNKNOWN_NAME
    picture = picture_of(kind.points, palette.UNKNOWN if is_unknown else CLUTTER)
    return _png(picture, np.ones(picture.shape[:2], bool))


def _mapped(overview: Overview, classes: ClassSet, delivery: Delivery) -> dict[str, Any]:
    """The maps, and all else on the page that goes with them."""
    lattice, frame, totals = overview.lattice, overview.frame, overview.totals
    density = totals["pulses"] / totals["area"]
    listings, encroachments = _listings(overview, delivery), delivery.encroachments(classes)
    wires = [name for name in classes.names if form_of(classes, name) == "wire"]
    pixel, _, west, _, _, north = frame.transform
    width, depth = frame.shape[1] * pixel, frame.shape[0] * pixel
    cell = lattice.on_ground(np.array([west + width / 2, north - depth / 2]))
    sheet = Sheet.of(frame.shape[1] / frame.shape[0] * cell.width / cell.depth)
    marked = {listing.letter: listing.findings for listing in listings} | {"W": encroachments[:LISTED]}

    def markers(letters: str) -> list[Marker]:
        shares = {
            f"{letter}{number}": ((place.x - west) / width, (north - place.y) / depth)
            for letter in letters
            for number, (place, *_) in enumerate(marked[letter], 1)
        }
        return sheet.markers(shares)

    return {
        "sheet": sheet,
        "markers": markers,
        "label_size": LABEL,
        "ring": RING,
        "encroachments": encroachments,
        "has_wires": any(own.get(name) for own in delivery.counts.values() for name in wires),
        "most_encroachments": MOST_LISTED,
        "totals": totals,
        "density": density,
        "maps": _maps(overview, classes, density, cell),
        "box": (west, north - depth, west + width, north),
        "listings": listings,
        "decimals": 1 if lattice.units.horizontal else _FINEST_DECIMALS,
        "system": parse_crs(lattice.crs).name if lattice.crs else "no CRS",
        "units": lattice.units,
        "height_unit": unit_name(lattice.units.vertical),
        "resolution": cell.depth * lattice.merged,
        "ramp": (_SPARSE, _DENSE),
    }


def _listings(overview: Overview, delivery: Delivery) -> list[Listing]:
    def located(place: Place, *height: float) -> Finding:
        return Finding(place, delivery.file_of_cells.get(overview.holder(place) or ""), (place.x, place.y, *height))

    doubts = [located(place) for place in overview.doubts()]
    spikes = [located(place, place.z) for place in overview.spikes()]  # they may lie under trees
    of_objects = "The largest that are like nothing the model was trained on."
    of_doubts = f"Where the most pulses have a confidence below {DOUBTFUL}."
    of_spikes = f"Spikes, lumps and pits, from {LEAST_RISE} m above or below the terrain around."
    return [
        Listing("U", "Unknown objects", of_objects, "Points", 0, delivery.largest_unknown()),
        Listing("D", "Doubt", of_doubts, "Pulses", 0, doubts),
        Listing("S", "Terrain spikes", of_spikes, "Metres", 1, spikes),
    ]


def _maps(overview: Overview, classes: ClassSet, density: float, cell: GroundCell) -> dict[str, str]:
    from scipy.ndimage import uniform_filter

    maps, lattice, side = overview.maps, overview.lattice, overview.frame.side
    inside = maps["area"] > 0
    codes = np.where(np.isnan(maps["code"]), dilated(np.nan_to_num(maps["code"], nan=-1), 1), maps["code"])
    window = _DENSITY_WINDOW * lattice.spacing // side | 1
    pulses, area = (uniform_filter(np.nan_to_num(maps[name]), window) for name in ("pulses", "area"))
    share = (pulses / np.maximum(area * 2 * density, 1e-9)).clip(0, 1)[..., None]
    ramp = _SPARSE + (share * 32).round() / 32 * np.subtract(_DENSE, _SPARSE)

    def shaded(heights: ndarray) -> str:
        shade = hillshade(heights * lattice.units.vertical, side * cell.width, side * cell.depth)
        return _png(np.dstack([shade * 255] * 3), ~np.isnan(heights))

    return {
        "terrain": shaded(maps["terrain"]),
        "surface": shaded(maps["surface"]),
        "classes": _png(palette.label_colours(codes.astype(np.int64), classes), inside & (codes >= 0)),
        "density": _png(np.where(maps["void"][..., None] > 0.25, palette.WRONG, ramp), inside),
    }


def _png(colours: ndarray, shown: ndarray) -> str:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.dstack([colours, 255 * shown]).astype(np.uint8)).save(file, "PNG", compress_level=3)
    return data_url(file, "png")
