"""Files to files: streaming, surveys of many tiles, Ray."""
