"""The classes on the page: a model's, the file's and the user's. There may be none yet."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from protopoint.errors import SettingError
from protopoint.instances.catalogue import form_of
from protopoint.products.parts import UNKNOWN_NAME
from protopoint.vocabulary.classes import (
    ASPRS_NAMES,
    ASPRS_OVERLAP,
    ASPRS_UNLABELLED,
    MAX_CLASSES,
    MAX_CODE,
    SETTINGS,
    ClassSet,
    spelling,
)

UNLABELLED_NAME = "unlabelled"
_FIRST_USER_CODE = 64  # LAS 1.4 leaves 64 to 255 to its users
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Legend:
    classes: ClassSet | None
    blank: int  # the code for no class
    asprs: bool

    @staticmethod
    def of(classes: ClassSet | None, asprs: bool) -> "Legend":
        if classes is None:
            return Legend(None, 1 if asprs else 255, asprs)
        # What a training set hid, or knew only in part, says nothing of this scan.
        return Legend(classes.model_copy(update={"unseen": (), "negated": {}}), classes.unknown_code, classes.asprs)

    @cached_property
    def names(self) -> dict[int, str]:
        """By code."""
        return dict(zip(self.classes.codes, self.classes.names, strict=True)) if self.classes else {}

    def read(self, labels: np.ndarray) -> np.ndarray:
        """Each label as its class's own code, or as blank."""
        if self.classes is None:
            return np.full(len(labels), self.blank, np.uint16)
        return np.array([*self.names, self.blank], np.uint16).take(self.classes.encode(labels))

    def owner(self, code: int) -> str | None:
        classes = self.classes.classes if self.classes else {}
        return next((name for name, codes in classes.items() if code in codes), None)

    def code_of(self, name: str) -> int | None:
        return next((code for code, other in self.names.items() if other.casefold() == name.casefold()), None)

    def is_free(self, code: int) -> bool:
        return not (self._means_nothing(code) or self.owner(code))

    def free_code(self, taken: Iterable[int]) -> int:
        taken = {*taken, self.blank, ASPRS_OVERLAP}
        start = _FIRST_USER_CODE if self.asprs else 1
        return next(code for code in count(start) if code not in taken and not self.owner(code))

    def with_class(self, name: str, code: int) -> "Legend":
        self.check_name(name)
        if owner := self.owner(code):
            raise SettingError(f"code {code} already belongs to {owner}; choose another, or rename that class")
        if self._means_nothing(code):
            raise SettingError(f"code {code} is for points of no class; choose another")
        if len(self.names) == MAX_CLASSES:
            raise SettingError(f"{MAX_CLASSES:,} classes is the limit")
        if self.classes is None:
            classes = ClassSet(classes={name: (code,)}, unknown_code=self.blank, asprs=self.asprs)
        else:
            classes = self.classes.with_class(name, code)
        if form_of(classes, name) == "building":  # so that each has an object after Learn too
            classes = classes.model_copy(update={"things": (*classes.things, name)})
        return replace(self, classes=classes)

    def with_codes(self, codes: Iterable[int], given: Mapping[int, str]) -> "Legend":
        """With a class for each of a file's codes that has none, under its `given` name if that is free."""
        legend = self
        for code in codes:
            if legend.is_free(code):
                taken = {name.casefold() for name in (*legend.names.values(), UNKNOWN_NAME, UNLABELLED_NAME)}
                usual = ASPRS_NAMES.get(code) if self.asprs else None
                names = filter(None, (given.get(code), usual, f"class-{code}", f"class-{code}-of-the-file"))
                legend = legend.with_class(next(name for name in names if _fits(name, taken)), code)
        return legend

    def with_classes(self, classes: ClassSet) -> "Legend":
        """With those that it lacks. In another scheme of codes they are known by name, and may get other codes."""
        names, legend = Legend.of(classes, self.asprs).names, self
        if self.classes is None or is_one_scheme(classes, self.classes):
            return self.with_codes(names, names)
        for code, name in names.items():
            if self.classes.own_name(name) not in self.classes.names:
                code = code if legend.is_free(code) else legend.free_code(names)
                legend = legend.with_codes([code], {code: name})
        return legend

    def renamed(self, names: Mapping[int, str]) -> "Legend":
        """All at once, so that two classes may swap their names."""
        return replace(self, classes=self.classes and renamed(self.classes, names))

    def has(self, classes: ClassSet) -> bool:
        return all(self.names.get(code) == name for name, code in zip(classes.names, classes.codes, strict=True))

    def as_class_file(self) -> str:
        """JSON's strings, lists and booleans are TOML's too."""
        assert self.classes

        def lines(values: dict) -> list[str]:
            return [" = ".join(json.dumps(part, ensure_ascii=False) for part in item) for item in values.items()]

        settings = self.classes.model_dump(include={"things", "terrain", "trees", "clutter", "unknown_code", "asprs"})
        return "\n".join([*lines(settings), "", "[classes]", *lines(self.classes.classes), ""])

    def _means_nothing(self, code: int) -> bool:
        return code == self.blank or not 0 <= code <= MAX_CODE or (self.asprs and code in ASPRS_UNLABELLED)

    def check_name(self, name: str, own_code: int | None = None) -> None:
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise SettingError(f"a class needs a name, of up to {_LONGEST_NAME} letters on one line")
        if name.casefold() in (UNKNOWN_NAME, UNLABELLED_NAME, *SETTINGS):
            raise SettingError(f"the word {name} has a meaning of its own here; choose another name")
        if (code := self.code_of(name)) not in (None, own_code):
            raise SettingError(f"there is already a class called {self.names[code]}, with code {code}")


def _fits(name: str, taken: set[str]) -> bool:
    return name.casefold() not in {*taken, *SETTINGS} and len(name) <= _LONGEST_NAME and name.isprintable()


def is_one_scheme(one: ClassSet, other: ClassSet) -> bool:
    """Whether a code means the same in both, as it does if most of the classes that they both name share one."""
    codes = {spelling(name): set(codes) for name, codes in other.classes.items()}
    agree = [bool(codes[spelling(name)] & set(own)) for name, own in one.classes.items() if spelling(name) in codes]
    return 2 * sum(agree) > len(agree) if agree else one.asprs == other.asprs


def is_placeholder(name: str, code: int) -> bool:
    """It is what a file's code is called when nothing names it."""
    return name in (f"class-{code}", f"class-{code}-of-the-file")


def renamed(classes: ClassSet, names: Mapping[int, str]) -> ClassSet:
    """With these names, which are by code."""
    new = {old: names.get(code, old) for old, code in zip(classes.names, classes.codes, strict=True)}
    if len(set(new.values())) < len(new):
        raise SettingError(f"two of the classes {', '.join(new)} would have one name")
    changes = {
        "classes": {new[name]: codes for name, codes in classes.classes.items()},
        "things": tuple(new[name] for name in classes.things),
        "terrain": tuple(new[name] for name in classes.terrain),
        "trees": tuple(new[name] for name in classes.trees),
        "clutter": tuple(new[name] for name in classes.clutter),
        "negated": {new[name]: codes for name, codes in classes.negated.items()},
    }
    return classes.model_copy(update=changes)


def class_file_of(cloud: Path) -> Path:
    """Most formats have no room for the classes' names, so they lie beside a saved cloud."""
    return cloud.with_name(f"{cloud.name}.classes.toml")
