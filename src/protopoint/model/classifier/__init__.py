"""A small classifier of whole scans: their kind, their unit and their up direction. It needs no PyTorch."""
