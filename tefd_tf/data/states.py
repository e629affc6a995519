"""The states that a row can have besides a class."""

UNKNOWN = "unknown"
NO_DATA = "no_data"
BAD_SENSOR = "bad_sensor"
STOPPED = "stopped"
OTHER_STATES = (UNKNOWN, NO_DATA, BAD_SENSOR, STOPPED)


def state_names(classes: tuple[str, ...]) -> tuple[str, ...]:
    """What each state code means: the classes, normal first, then `OTHER_STATES`."""
    return (*classes, *OTHER_STATES)


def state_code(state: str, classes: int) -> int:
    """The code of one of `OTHER_STATES`, in a model of so many classes."""
    return classes + OTHER_STATES.index(state)
