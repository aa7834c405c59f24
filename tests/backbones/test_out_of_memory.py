import numpy as np
import pytest
import torch
from scenes import yard

import protopoint as pp


def limited(model_file, most_voxels):
    """The model on a device that holds only so many voxels, and the sizes that it was handed."""
    model, sizes = pp.load(model_file, "cpu"), []

    def allocate(_, arguments):
        sizes.append(len(arguments[0]))
        if sizes[-1] > most_voxels:
            raise torch.OutOfMemoryError

    model.network.backbone.register_forward_pre_hook(allocate)
    return model, sizes


@pytest.mark.parametrize("tile_size", [None, 32])
def test_running_out_of_memory_shrinks_the_tile_and_keeps_the_answers(yard_model, yard_model_file, tile_size):
    cloud = yard(20, lots=8)
    expected = yard_model.segment(cloud, false_alarm=0)
    model, sizes = limited(yard_model_file, 15_000)
    result = model.segment(cloud, false_alarm=0, tile_size=tile_size)
    assert max(sizes) > 15_000
    assert np.isfinite(result.unknown_score).all()
    assert (result.label == expected.label).mean() > 0.999
    # Objects that the new edges cut are whole again, and no two share an id.
    pairs, points = np.unique(np.column_stack([result.instance, expected.instance]), axis=0, return_counts=True)
    assert all(len(set(ids)) == len(ids) > 30 for ids in pairs[points > 50].T)


def test_a_device_too_small_for_any_tile_gets_a_clear_error(yard_model_file):
    with pytest.raises(pp.DataError, match="out of memory even on the smallest tile"):
        limited(yard_model_file, 0)[0].segment(yard(20))
