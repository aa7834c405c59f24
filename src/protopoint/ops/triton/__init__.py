"""The sparse convolutions on CUDA."""
