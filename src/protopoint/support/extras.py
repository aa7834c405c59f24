"""The optional libraries, as pyproject.toml groups them."""

PACKAGES = {
    "e57": "pye57",
    "geo": "pyogrio rasterio",
    "onnx": "onnx onnxruntime onnxscript",
    "ray": "ray",
    "ros": "rosbags",
}


def how_to_install(extra: str) -> str:
    """Whoever installed a wheel has no clone."""
    return f"pip install '.[{extra}]' in the clone, or pip install {PACKAGES[extra]} anywhere"
