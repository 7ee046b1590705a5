"""The oscillations and decays of a measured signal."""
