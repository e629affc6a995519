"""Functional builders of the three networks."""
