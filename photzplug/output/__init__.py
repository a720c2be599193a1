"""Writing output folders: in parts, resumably, and whole or not at all."""
