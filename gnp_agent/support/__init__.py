"""Plumbing that knows nothing of GNP: files, text, clocks and worker processes."""
