"""The Tennessee Eastman searches over d, r and widths: `python -m tuner`."""
