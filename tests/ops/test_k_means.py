import torch
from torch.testing import assert_close

from protopoint.ops.k_means import k_means


def test_centres_move_to_their_clusters_means_and_one_with_no_rows_stays():
    rows = torch.tensor([[0.0], [2], [10], [14]])
    assert_close(k_means(rows, torch.tensor([[0.0], [2], [99]]), rounds=3), torch.tensor([[1.0], [12], [99]]))


def test_a_spherical_centre_counts_for_as_many_rows_as_it_is_long():
    rows, first = torch.tensor([[0.0, 1]] * 4), torch.tensor([[3.0, 0], [0, -2]])
    assert_close(k_means(rows, first, rounds=2, spherical=True), torch.tensor([[0.6, 0.8], [0, -1]]))
