"""A small network learns four kinds of point under each head. A fifth kind, never shown, must score above them."""

import pytest
import torch
from pydantic import TypeAdapter
from torch import nn

from protopoint.heads import HeadSettings

KNOWN, INPUTS, WIDTH, STEPS = 4, 8, 16, 150
HEADS = {
    "linear": ({"dropout": 0.2}, {"mc-dropout", "msp", "maxlogit"}),
    "protoseg": ({"prototypes": 2}, {"msp", "maxlogit"}),
    "dmlnet": ({}, {"dmlnet", "msp", "maxlogit"}),
    "real": ({}, {"real", "msp", "maxlogit"}),
    "apf": ({}, {"apf", "msp", "maxlogit"}),
}


def points_of(kinds):
    return torch.eye(INPUTS)[kinds] + 0.1 * torch.randn(len(kinds), INPUTS)


def learn(network, head):
    optimiser = torch.optim.Adam([*network.parameters(), *head.parameters()], 0.01)
    for step in range(STEPS):
        labels = torch.arange(128) % KNOWN
        points = points_of(labels)
        if head.learns_rescaled_objects:
            points[:16] *= 0.3
            labels[:16] = KNOWN
        loss = head.loss(network(points), labels)
        optimiser.zero_grad()
        loss.value.backward()
        optimiser.step()
        head.update(loss.tally, step / STEPS)
    if head.second_stage_share:
        second_stage = head.second_stage()
        for _ in range(STEPS):
            second_stage.step(network(points_of(labels)), labels)


@pytest.mark.parametrize("name", HEADS)
def test_every_score_of_a_head_ranks_a_planted_unknown_above_the_known_points(name):
    torch.manual_seed(0)
    settings, methods = HEADS[name]
    settings = TypeAdapter(HeadSettings).validate_python({"name": name, **settings})
    head = settings.build(WIDTH, settings.counts([1 / KNOWN] * KNOWN))
    network = nn.Sequential(nn.Linear(INPUTS, 64), nn.ReLU(), nn.Linear(64, WIDTH))
    learn(network, head)

    with torch.no_grad():
        embeddings = network(points_of(torch.cat([torch.arange(400) % KNOWN, torch.full((100,), KNOWN)])))
        head.calibrate(embeddings[:400])
        scores = {key: of(embeddings, head.class_scores(embeddings)) for key, of in head.unknown_scores().items()}
    # A constant score gets 0 here, a random one 0.5, and one that is inverted for a single class 0.75.
    ranked = {key: (score[400:, None] > score[:400]).float().mean().item() for key, score in scores.items()}
    assert set(ranked) == methods
    assert min(ranked.values()) > 0.95, ranked
