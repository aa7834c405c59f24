"""Which raw label codes make which classes, and the class file that says so."""

from __future__ import annotations

import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator

from protopoint.errors import DataError, SettingError

IGNORED = -1
UNSEEN = -2
MAX_CODE = 65535
MAX_CLASSES = 1000
MAX_FILE_BYTES = 1 << 20
SETTINGS = ("things", "unseen", "unknown_code", "asprs")
_USUAL_SETTINGS = "things, terrain, trees, unseen, clutter, unknown_code, [classes] or [not]"
MAX_NAME_LETTERS = 100
NO_CLASS_WORDS = {"", "na", "n/a", "none", "null", "unlabelled", "unlabeled", "unclassified", "never-classified"}

ASPRS_UNLABELLED = (0, 1)
ASPRS_GROUND = 2
ASPRS_TERRAIN = (2, 9)  # ground and water
ASPRS_WATER = 9
ASPRS_OTHER_GROUND = (8, 11)  # key points of the terrain, and road surface
ASPRS_RIVERBED = 40  # the topo-bathy profile's bathymetric point
ASPRS_VEGETATION = (3, 4, 5)
ASPRS_OVERLAP = 12
ASPRS_WIRE = 14
ASPRS_NOISE = (7, 18)
ASPRS_POWER_LINE = (13, 14, 15, 16)  # wires, towers and insulators
_BARE_EARTH = {2, 7, 8, 9, 17, 18, 20}  # the codes of a delivery that tells only the terrain from the rest
ASPRS_NAMES = {
    2: "ground", 3: "low-vegetation", 4: "medium-vegetation", 5: "high-vegetation", 6: "building",
    7: "low-noise", 8: "key-point", 9: "water", 10: "rail", 11: "road", 12: "overlap", 13: "wire-guard",
    14: "wire-conductor", 15: "transmission-tower", 16: "wire-connector", 17: "bridge-deck",
    18: "high-noise", 19: "overhead-structure", 20: "ignored-ground", 21: "snow", 22: "temporal-exclusion",
}  # fmt: skip

Code = Annotated[int, Field(strict=True, ge=0, le=MAX_CODE)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LETTERS, pattern=r"^[^\x00-\x1f\x7f]+$")]


def spelling(name: str) -> str:
    """Names are one name if they differ only in case, or in whether spaces, `_` or `-` join their words."""
    return re.sub(r"[\s_-]+", "-", unicodedata.normalize("NFC", name.strip().lower()))


def _has_names(listed: object) -> bool:
    return isinstance(listed, list) and any(isinstance(entry, str) for entry in listed)


class ClassSet(BaseModel):
    """Classes in index order. Each reads several codes and writes the first."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    classes: dict[Name, Annotated[tuple[Code, ...], Field(min_length=1)]] = Field(min_length=1, max_length=MAX_CLASSES)
    things: tuple[str, ...] = ()  # the classes whose objects get ids
    terrain: tuple[str, ...] = ()  # the classes that a terrain model is made from, beside one called ground
    trees: tuple[str, ...] = ()  # the class of stems, and then those of crowns: together they make trees, with ids
    unseen: tuple[Code, ...] = ()  # hidden from training, scored as unknown
    negated: dict[str, tuple[Code, ...]] = Field({}, alias="not")  # by class: codes for anything but it
    clutter: tuple[str, ...] = ()  # known classes that a delivery leaves unclassified
    unknown_code: Code = -1  # by default 1 for ASPRS codes and 255 otherwise, or the next free code
    asprs: StrictBool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        read = Counter(code for codes in self.classes.values() for code in set(codes))
        if self.unknown_code < 0:
            preferred = [*([1] if self.asprs else []), *range(255, 0, -1), *range(256, MAX_CODE + 1)]
            self.__dict__["unknown_code"] = next((code for code in preferred if code not in read), 0)
        listed = read + Counter(set(self.unseen)) + Counter(self.negated_codes)
        if twice := [code for code, count in listed.items() if count > 1]:
            raise ValueError(f"code {twice[0]} is listed twice")
        if self.unknown_code in read:
            raise ValueError(f"unknown_code {self.unknown_code} is also a class's code")
        lists = {"things": self.things, "terrain": self.terrain, "[not]": self.negated, "clutter": self.clutter}
        for setting, names in (lists | {"trees": self.trees}).items():
            if strangers := [name for name in names if name not in self.classes]:
                raise ValueError(f"{setting} lists {strangers[0]!r}, which is not a class")
        if twofold := [name for name in self.trees if name in (*self.things, *self.terrain_names)]:
            raise ValueError(f"trees lists {twofold[0]!r}, which is already a thing or terrain")
        if useless := [code for code in self.negated_codes if self.ruled_out(np.array([code])).all()]:
            raise ValueError(f"[not] rules out every class for code {useless[0]}")
        return self

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.classes)

    @property
    def codes(self) -> tuple[int, ...]:
        """Each class's own code."""
        return tuple(codes[0] for codes in self.classes.values())

    @property
    def written_codes(self) -> tuple[int, ...]:
        """Each class's label in a delivery."""
        return tuple(self.unknown_code if name in self.clutter else codes[0] for name, codes in self.classes.items())

    @property
    def largest_label(self) -> int:
        """The largest code that a model with these classes can give."""
        return max(*self.written_codes, self.unknown_code)

    @property
    def ground(self) -> int | None:
        """The index of the class that is all the bare earth, as in a survey from the air."""
        for index, (name, codes) in enumerate(self.classes.items()):
            if name.lower() == "ground" or (self.asprs and ASPRS_GROUND in codes):
                return index
        return None

    @property
    def terrain_names(self) -> tuple[str, ...]:
        """Empty if these classes give no terrain."""
        return self.terrain if self.ground is None else (self.names[self.ground], *self.terrain)

    @property
    def vegetation(self) -> tuple[int, ...]:
        """The indices of low, medium and high vegetation; empty unless each is a class of its own."""
        banded = self.asprs and set(ASPRS_VEGETATION) <= set(self.codes)
        return tuple(map(self.codes.index, ASPRS_VEGETATION)) if banded else ()

    def kin(self, measures_bands: bool) -> np.ndarray:
        """By class: a number that is the same for classes between which a measurement decides."""
        own = np.arange(len(self), dtype=np.int32)
        return np.where(np.isin(own, self.vegetation * measures_bands), np.int32(len(self)), own)

    def vegetation_bands(self, heights: Sequence[float] | None) -> tuple[float, ...]:
        """`heights`, if they can be where these classes' low, medium and high vegetation meet."""
        if heights and not (len(heights) == 2 and 0 <= heights[0] <= heights[1] < np.inf):
            raise SettingError(f"vegetation heights are two rising heights in metres, such as 0.5,1.5, not {heights}")
        if heights and not (self.vegetation and ASPRS_GROUND in self.codes):
            raise SettingError("vegetation heights need a model with the ASPRS classes 2, 3, 4 and 5")
        return tuple(heights or ())

    @property
    def negated_codes(self) -> list[int]:
        return sorted({code for codes in self.negated.values() for code in codes})

    def ruled_out(self, raw_codes: np.ndarray) -> np.ndarray:
        """(N, C) bool: the classes that each code says its point is not."""
        return np.column_stack([np.isin(raw_codes, self.negated.get(name, ())) for name in self.names])

    def encode(self, raw_codes: np.ndarray) -> np.ndarray:
        """Each code's class index as int16, or UNSEEN, or IGNORED."""
        table = np.full(MAX_CODE + 2, IGNORED, np.int16)  # the last row takes whatever is out of range
        table[list(self.unseen)] = UNSEEN
        for index, codes in enumerate(self.classes.values()):
            table[list(codes)] = index
        raw_codes = np.asarray(raw_codes)
        if raw_codes.dtype not in (np.uint8, np.uint16):
            raw_codes = raw_codes.astype(np.int64).clip(-1, MAX_CODE + 1)
        return table[raw_codes]

    def own_name(self, name: str) -> str:
        """`name` as these classes spell it, or unchanged if it is none of theirs."""
        alike = (own for own in self.classes if spelling(own) == spelling(name))
        return name if name in self.classes else next(alike, name)

    def with_class(self, name: str, code: int) -> ClassSet:
        """These classes, with `code` read as `name`. A new class comes last; existing indices stay."""
        codes = self.classes.get(name, ())
        if code in codes:
            return self
        if owners := [other for other, taken in self.classes.items() if code in taken]:
            raise SettingError(f"class {name}: code {code} already belongs to {owners[0]}; label it with a free code")
        changes = {
            "classes": {**self.classes, name: (*codes, code)},
            "unseen": tuple(other for other in self.unseen if other != code),
            "negated": {other: tuple(set(codes) - {code}) for other, codes in self.negated.items()},
        }
        return self._validated(self.model_dump() | changes, f"class {name}")

    def hiding(self, names: Iterable[str]) -> ClassSet:
        """These classes, with the named ones unseen. Unseen codes have no names, so where there are some, a
        name that is no class's is taken to be among them."""
        hidden = {name: self.classes.get(name, ()) for name in map(self.own_name, names)}
        if not self.unseen and (strangers := [name for name in hidden if name not in self.classes]):
            raise SettingError(f"unseen: no class is called {strangers[0]}; there are {', '.join(self.names)}")
        changes = {
            "classes": {name: codes for name, codes in self.classes.items() if name not in hidden},
            "things": tuple(name for name in self.things if name not in hidden),
            "terrain": tuple(name for name in self.terrain if name not in hidden),
            "trees": tuple(name for name in self.trees if name not in hidden and self.trees[0] not in hidden),
            "clutter": tuple(name for name in self.clutter if name not in hidden),
            "negated": {name: codes for name, codes in self.negated.items() if name not in hidden},
            "unseen": self.unseen + tuple(code for codes in hidden.values() for code in codes),
        }
        return self._validated(self.model_dump() | changes, "unseen")

    @classmethod
    def read(cls, path: str | Path, asprs: bool = False) -> ClassSet:
        """A class file. `asprs` says that it is for LAS files, and holds unless the file shows otherwise."""
        try:
            with Path(path).open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
            if len(content) > MAX_FILE_BYTES:
                raise SettingError(f"{path}: over 1 MB, so not a class file")
            settings = tomllib.loads(content.decode("utf-8-sig"))
        except OSError as error:
            raise SettingError(f"{path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise SettingError(f"{path}: not UTF-8 text; save it as UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise SettingError(f"{path}: not valid TOML: {error}") from None
        # TOML puts whatever follows [classes] inside it, where `unseen = [9]` would pass for a class.
        table = settings.get("classes")
        table = table if isinstance(table, dict) else {}
        # A class may be called terrain or trees, but then it lists codes.
        misplaced = [key for key in table if key in SETTINGS]
        misplaced += [key for key in ("terrain", "trees") if _has_names(table.get(key))]
        if misplaced:
            raise SettingError(f"{path}: {misplaced[0]} is a setting, and must come before [classes]")
        found = cls._validated(settings, path)
        first_spelt: dict[str, str] = {}
        for name in found.names:
            if (other := first_spelt.setdefault(spelling(name), name)) != name:
                raise SettingError(f"{path}: {other!r} and {name!r} are one name; list their codes together")
        terrain = [code for name in found.terrain_names for code in found.classes[name]]
        own_scheme = bool(terrain) and ASPRS_GROUND not in terrain
        return cls._validated({"asprs": asprs and not own_scheme} | settings, path)

    @classmethod
    def from_labels(cls, codes_found: Iterable[int], asprs: bool, names: Mapping[int, str] = {}) -> ClassSet:
        """One class for each code, or for each of the `names` that files give them. Negative codes, and ASPRS's 0, 1
        and overlap, say nothing of a point; but beside bare earth alone, unclassified points are what stands on it."""
        found = {int(code) for code in codes_found}
        no_class = (*ASPRS_UNLABELLED, ASPRS_OVERLAP) if asprs else ()
        named = {code: spelling(name) for code, name in names.items()} | (ASPRS_NAMES if asprs else {})
        named = {code: named.get(code, f"class-{code}") for code in found if code >= 0 and code not in no_class}
        codes = sorted(code for code, name in named.items() if name not in NO_CLASS_WORDS)
        if not codes:
            raise DataError("no point is labelled" + (" (0 and 1 mean unlabelled)" if asprs else ""))
        classes: dict[str, tuple[int, ...]] = {}
        for code in codes:
            name = "".join(filter(str.isprintable, named[code]))[:MAX_NAME_LETTERS] or f"class-{code}"
            classes[name] = (*classes.get(name, ()), code)
        if asprs and ASPRS_GROUND in codes and _BARE_EARTH.issuperset(codes) and found & {0, 1}:
            classes["not-ground"] = (max(found & {0, 1}),)
        things = ["building"] if "building" in classes else []
        return cls._validated({"classes": classes, "things": things, "asprs": asprs}, "the labels found")

    @classmethod
    def _validated(cls, settings: dict[str, Any], origin: str | Path) -> ClassSet:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(part for part in first["loc"] if isinstance(part, str))
            cause = {
                "tuple_type": "must be a list, like [2]",
                "extra_forbidden": f"is not a setting: use {_USUAL_SETTINGS}",
            }.get(first["type"], first["msg"].removeprefix("Value error, "))
            message = ": ".join(part for part in (str(origin), place, cause) if part)
            raise SettingError(" ".join(message.splitlines())) from None
