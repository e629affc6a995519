"""The protocols behind the figures in the docs."""
