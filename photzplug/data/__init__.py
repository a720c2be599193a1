"""The types that cross every boundary: sources, grids and P(z) in all their forms."""
