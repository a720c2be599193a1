"""Facts about the sky: bands, positions and distances."""
