"""Two processes under torchrun. Run as a script, this file is one of them."""

import gc
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from scenes import quick_train, yard

import protopoint
from protopoint.heads import ProtoSegHead

STEPS = 3


def updated_head(ranks):
    """After steps on these ranks' points. Rank 1 has no point of class 2, and none at all in step 1."""
    torch.manual_seed(0)
    head = ProtoSegHead(16, [2, 2, 2])
    for step in range(STEPS):
        tallies = []
        for rank in ranks:
            torch.manual_seed(10 * step + rank)
            if (rank, step) != (1, 1):
                tallies.append(head.loss(torch.randn(90, 16), torch.arange(90) % (3 - rank)).tally)
        head.update(sum(tallies) if tallies else None)
    return head.prototypes


def one_rank(folder):
    rank, data, found = int(os.environ["RANK"]), [yard(seed) for seed in range(3)], {}
    for name, settings in {
        "protoseg": {"head.anchored": False},
        "anchored": {"head.anchored": True},
        "apf": {"head.name": "apf", "head.second_stage": 0.5},
    }.items():
        network = quick_train(data, epochs=2, settings=settings | {"windows": 2}).network
        found[name] = {"prototypes": network.head.prototypes.data, **network.backbone.state_dict()}
    torch.save(found | {"uneven": updated_head([rank])}, folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    environment = {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), str(Path(protopoint.__file__).parents[1])]),
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "NUMBA_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", "torch.distributed.run", *options, __file__, folder]
    subprocess.run(command, env=os.environ | environment, check=True, timeout=300)
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


@pytest.mark.parametrize("run", ["protoseg", "anchored", "apf"])
def test_both_ranks_end_with_identical_prototypes_and_weights(ranks, run):
    torch.testing.assert_close(ranks[0][run], ranks[1][run], rtol=0, atol=0)


def test_a_rank_with_no_point_of_a_class_still_gets_the_sums_of_all_ranks(ranks):
    assert torch.equal(ranks[0]["uneven"], ranks[1]["uneven"])
    torch.testing.assert_close(ranks[1]["uneven"], updated_head([0, 1]))
    assert not torch.allclose(ranks[1]["uneven"], updated_head([1]))


if __name__ == "__main__":
    gc.set_threshold(200_000)  # as conftest.py does
    one_rank(Path(sys.argv[1]))
