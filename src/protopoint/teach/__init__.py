"""Adding or correcting a class from a few marked points."""
