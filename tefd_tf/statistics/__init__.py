"""Statistics that have a closed form, in NumPy and float64."""
