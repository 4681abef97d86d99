"""Tileworld: a team of agents pushes tiles into holes."""
