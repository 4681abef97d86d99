"""Multi-agent grid worlds for Gymnasium. Importing this package registers them."""

__version__ = "0.1.0"
