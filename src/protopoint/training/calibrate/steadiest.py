"""Anchors for a network that will learn no more: the real points that leave its answers most nearly as they are."""

import torch
from torch import Tensor

CANDIDATES = 400  # a prototype's nearest points
_SCALE = 15.0  # from a class's lead in cosine to its log odds
_BORDER = 0.3  # a point at which a class leads or trails by more is in no doubt
_SWAY = 0.15  # the most that a prototype's cosine with a point changes, as it moves to an anchor
_MOST_POINTS, _MOST_JUDGES = 120_000, 4000  # in all, and for one prototype


class Borders:
    """Where the classes meet among these unit embeddings, as the prototypes move one by one."""

    def __init__(self, points: Tensor, prototypes: Tensor, owner: Tensor) -> None:
        self.points, self.owner = points[:: len(points) // _MOST_POINTS + 1], owner
        self.cosines = prototypes @ self.points.T
        self.first_leads = {index: self._lead(index) for index in owner.unique().tolist()}

    def _best(self, among: Tensor) -> Tensor:
        return self.cosines[among].amax(0) if among.any() else torch.full_like(self.cosines[0], -1)

    def _lead(self, index: int) -> Tensor:
        return self._best(self.owner == index) - self._best(self.owner != index)

    def move(self, prototype: int, candidates: Tensor) -> int:
        """To the candidate with which its class's chances are most nearly what they were at first. Gives that one."""
        index = int(self.owner[prototype])
        is_sibling = self.owner == index
        is_sibling[prototype] = False
        siblings, rivals, first = self._best(is_sibling), self._best(self.owner != index), self.first_leads[index]
        judges = ((first.abs() < _BORDER) & (self.cosines[prototype] > siblings - _SWAY)).nonzero()[:, 0]
        judges = judges[:: len(judges) // _MOST_JUDGES + 1]

        leads = torch.maximum(candidates @ self.points[judges].T, siblings[judges]) - rivals[judges]
        changes = (_SCALE * leads).sigmoid() - (_SCALE * first[judges]).sigmoid()
        best = int(changes.square().sum(1).argmin())
        self.cosines[prototype] = self.points @ candidates[best]
        return best
