"""Fits the classes of a journal's steps into those of the scan, which may have been opened with another model.

A class is known by its name. It keeps its code too, unless another class has that now.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from protopoint.viewer.journal import Step
from protopoint.viewer.legend import Legend, is_placeholder
from protopoint.vocabulary.classes import ASPRS_NAMES


@dataclass(eq=False)
class _JournalClass:
    code: int  # its latest
    names: list[str]  # all that it has had; the first is empty where the journal doesn't say

    @property
    def name(self) -> str:
        return self.names[-1]


def reconciled(
    legend: Legend, steps: list[Step], model_codes: Collection[int], file_codes: Collection[int]
) -> tuple[Legend, list[Step]]:
    """The legend with the steps' classes, and the steps with each class's name and code in that legend."""
    class_of = _classes_of(steps)
    classes = list(dict.fromkeys(filter(None, class_of)))
    code_of = {own: code for own in classes if (code := _code_in(legend, own, model_codes)) is not None}

    # The user's latest name stands. If a class that keeps its name has that one, the two are the same.
    renaming = [own for own, code in code_of.items() if _renames(own, legend.names[code], code)]
    while clash := _first_clash(legend, renaming, {code_of[own] for own in renaming}):
        renaming.remove(clash)
        del code_of[clash]
    legend = legend.renamed({code_of[own]: own.name for own in renaming})

    taken = {*file_codes, *(own.code for own in classes)}
    for own in classes:
        if own in code_of:
            continue
        if (code := legend.code_of(own.name)) is None:
            code = own.code if legend.is_free(own.code) else legend.free_code(taken)
            legend = legend.with_class(own.name, code)
        code_of[own] = code
    return legend, [
        replace(step, name=legend.names[code_of[own]], code=code_of[own]) if own else step
        for step, own in zip(steps, class_of, strict=True)
    ]


def _classes_of(steps: list[Step]) -> list[_JournalClass | None]:
    """Each step's, followed through the renamings."""
    by_name: dict[str, _JournalClass] = {}
    name_at: dict[int, str] = {}
    found: list[_JournalClass | None] = []
    for step in steps:
        if step.act == "learn" or not step.name:
            found.append(None)
            continue
        if step.act == "rename":
            old = step.data.decode() or name_at.get(step.code, "")  # an earlier release gave only the code
            by_name[step.name] = by_name.pop(old, _JournalClass(step.code, [old]))
            by_name[step.name].names.append(step.name)
        own = by_name.setdefault(step.name, _JournalClass(step.code, [step.name]))
        own.code = step.code
        name_at[step.code] = step.name
        found.append(own)
    return found


def _code_in(legend: Legend, own: _JournalClass, model_codes: Collection[int]) -> int | None:
    """That of the legend's class which reads this one's code, if the two are one class."""
    if (name := legend.owner(own.code)) is None:
        return None
    same = (
        name in own.names
        or is_placeholder(name, own.code)
        or _is_generic(legend, own)
        or (not own.names[0] and own.code not in model_codes)
    )
    return legend.code_of(name) if same else None


def _renames(own: _JournalClass, name: str, code: int) -> bool:
    return own.name != name and (len(own.names) > 1 or is_placeholder(name, code))


def _first_clash(legend: Legend, renaming: list[_JournalClass], freed: set[int]) -> _JournalClass | None:
    return next((own for own in renaming if legend.code_of(own.name) not in (None, *freed)), None)


def _is_generic(legend: Legend, own: _JournalClass) -> bool:
    """Its name says no more than its code does."""
    return is_placeholder(own.name, own.code) or (legend.asprs and own.name == ASPRS_NAMES.get(own.code))
