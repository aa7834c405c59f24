"""Point Transformer V2 from torch-pointcloud, for timing beside ours."""

import torch
import torch_pointcloud.layers.voxel_grid_pool
from torch_pointcloud.models import point_transformer_v2

from peers.randlanet import _knn_graph
from protopoint.backbones.base import GROUP_WIDTH
from protopoint.backbones.ptv2 import PTv2Settings


def untrained(inputs: int, settings: PTv2Settings) -> torch.nn.Module:
    """Takes (features, positions, batch). It unpools by the pooling's map."""
    widths, back = settings.widths, settings.widths[-2::-1]
    return point_transformer_v2.PointTransformerV2Segmentation(
        inputs,
        num_classes=0,
        grid_sizes=settings.grids,
        encoder_depths=settings.encoder,
        encoder_channels=widths,
        encoder_attention_groups=[width // GROUP_WIDTH for width in widths],
        encoder_num_neighbors=[settings.first_neighbours] + [settings.neighbours] * len(back),
        decoder_depths=settings.decoder[::-1],
        decoder_channels=back,
        decoder_attention_groups=[width // GROUP_WIDTH for width in back],
        decoder_num_neighbors=[settings.neighbours] * len(back),
        drop_path=settings.drop_path,
    )


def _voxel_grid(pos, size, batch, start):
    x, y, z = ((pos - start) / size).long().T
    return batch << 48 | z << 32 | y << 16 | x


# These need pyg-lib, which is not on PyPI.
point_transformer_v2.knn_graph = _knn_graph
torch_pointcloud.layers.voxel_grid_pool.voxel_grid = _voxel_grid
