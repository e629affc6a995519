"""Fits the networks' weights."""
