"""The file's own labels, as a truth to hold the page's labels against. They may be in another scheme of codes."""

from dataclasses import dataclass

import numpy as np

from protopoint.metrics.semantic import verdicts
from protopoint.viewer.legend import Legend, is_one_scheme
from protopoint.vocabulary.classes import ASPRS_NAMES, ASPRS_UNLABELLED, IGNORED, MAX_CODE, ClassSet, spelling
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import earlier_fields, input_class_of

_LEAST_AGREEMENT = 0.5  # with the labels that the scan opens with, for unnamed codes to be taken for the same ones


@dataclass(frozen=True)
class Truth:
    codes: np.ndarray
    classes: ClassSet | None  # what the codes mean, where anything says so
    is_foreign: bool  # the same code means another class on the page

    @staticmethod
    def of(cloud: PointCloud, classes: ClassSet | None, legend: Legend, opened: np.ndarray) -> "Truth | None":
        """None if the file's labels are blank, or only an earlier run's. The page began with the codes `opened`."""
        codes, is_output = input_class_of(cloud), bool(earlier_fields(cloud))
        asprs = cloud.input_asprs if is_output else cloud.asprs
        if codes is None or codes.max(initial=0) <= (max(ASPRS_UNLABELLED) if asprs or cloud.asprs else 0):
            return None
        if classes is None and not (asprs and legend.asprs):
            classes = _named(ASPRS_NAMES if asprs else {} if is_output else dict(cloud.class_names), asprs)
        if classes and legend.classes:
            return Truth(codes, classes, not is_one_scheme(classes, legend.classes))
        read = legend.read(codes)
        both = (read != legend.blank) & (opened != legend.blank)
        is_foreign = both.any() and np.mean(read[both] == opened[both]) < _LEAST_AGREEMENT
        return Truth(codes, classes, bool(is_foreign) and not (asprs and legend.asprs))

    def name_of(self, point: int, legend: Legend) -> str:
        code = int(self.codes[point])
        name = Legend.of(self.classes, legend.asprs).owner(code)
        return name or (not self.is_foreign and legend.owner(code)) or f"code {code}"

    def verdicts(self, legend: Legend, shown: np.ndarray) -> np.ndarray:
        """For each point, as `evaluate` would count it: right, wrong or not scored."""
        classes = self.classes or (None if self.is_foreign else legend.classes)
        if classes is None or legend.classes is None:
            return verdicts(np.full(len(shown), IGNORED), shown)
        truth, index_of = classes.encode(self.codes), self._index_by_code(classes, legend)
        if self.is_foreign:  # a class that the page has no name for can't be right
            truth[~np.isin(truth, index_of)] = IGNORED
        return verdicts(truth, index_of.take(shown), classes.ruled_out(self.codes) if classes.negated else None)

    def _index_by_code(self, classes: ClassSet, legend: Legend) -> np.ndarray:
        """Which of the file's classes each of the page's codes stands for."""
        every = np.arange(MAX_CODE + 1)
        index_of = np.full(len(every), IGNORED, np.int16) if self.is_foreign else classes.encode(every)
        by_name = {spelling(name): index for index, name in enumerate(classes.names)}
        for code, name in legend.names.items():
            index_of[code] = by_name.get(spelling(name), index_of[code])
        return index_of


def _named(names: dict[int, str], asprs: bool) -> ClassSet | None:
    return ClassSet.from_labels(names, asprs, names) if len(names) > 1 else None
