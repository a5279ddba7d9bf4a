"""A run's identity, its folder and its record."""
