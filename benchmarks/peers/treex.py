"""Runs treeX (Burmeister et al., 2025) on one plot, in an environment that has `pointtree`.

python benchmarks/peers/treex.py PLOT.laz PRESET OUT.npz
"""

import sys
import time
from unittest.mock import MagicMock

import laspy
import numpy as np

# pointtree imports torch_scatter, which needs a compiler. treeX never calls it.
sys.modules["torch_scatter"] = sys.modules["torch_scatter.scatter"] = MagicMock()


def main(plot: str, preset: str, output: str) -> None:
    from pointtree.instance_segmentation import TreeXAlgorithm, TreeXPresetTLS, TreeXPresetULS

    xyz = laspy.read(plot).xyz
    algorithm = TreeXAlgorithm(**{"tls": TreeXPresetTLS, "uls": TreeXPresetULS}[preset]())
    began = time.process_time()
    ids, positions, diameters = algorithm(xyz)
    seconds = time.process_time() - began
    np.savez(output, instance=ids + 1, stems=np.column_stack([positions, diameters]), seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
