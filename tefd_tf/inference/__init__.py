"""Runs a fitted network over rows, in batch and live."""
