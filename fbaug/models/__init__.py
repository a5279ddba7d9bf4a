"""The network, the weights that it starts from, and the files that carry it."""
