"""numba kernels. Only `autograd` and the layers that it wraps need PyTorch."""
