"""The states that a row can have besides a class."""

UNKNOWN = "unknown"
NO_DATA = "no_data"


def state_names(classes: tuple[str, ...]) -> tuple[str, ...]:
    """What each state code means: the classes, normal first, then `unknown` and `no_data`."""
    return (*classes, UNKNOWN, NO_DATA)
