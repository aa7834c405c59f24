"""Models in ONNX. `graph` writes one; `runtime` feeds and runs one, and needs no PyTorch."""
