"""`tefd serve` and `tefd refit`: a plant's units, watched live. Needs the `serve` extra."""
