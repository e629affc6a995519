"""The state folder: all that the service remembers."""
