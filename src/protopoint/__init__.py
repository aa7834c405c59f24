"""Label every point of a 3D scan with a class and an object, flag the unknown, and show why."""
