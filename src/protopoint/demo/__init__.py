"""A synthetic town to try the product on."""
