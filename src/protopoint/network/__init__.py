"""Everything in a model that holds tensors: the network, and the lessons that are applied to its outputs."""

from protopoint.network.network import CPU, Network
from protopoint.network.outputs import Outputs, Wanted

__all__ = ["CPU", "Network", "Outputs", "Wanted"]
