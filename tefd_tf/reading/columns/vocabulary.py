"""What a column's name says about it."""

import re
from collections.abc import Iterable

from tefd_tf.reading.columns.names import bare, fold

_ID = r"(id|no|nr|num|number|name)?"
_UNIT = r"\W?(ms|s|sec|secs|seconds|min|minutes|h|hr|hours|d|days|utc|local)?\W?"
_TYPE = r"(int|integer|long|float|double|dbl|real|num|numeric|bool|boolean|str|string)"
# Each pattern must match a whole folded name.
_OBVIOUS = {
    "time": rf"((date\W?|unix|elapsed)?time|(time|t)?stamp|ts|epoch|elapsed|zeit(stempel)?){_UNIT}"
    r"|seconds|minutes|xvalue|t\W?(s|sec)\W?",
    "date": r"\W?(date|datum|day)",
    "count": rf"(sample|step|timestep|tick){_ID}",
    "run": rf"(simulationrun|run|batch|recording|episode|trial|experiment){_ID}",
    "unit": rf"(well|unit|machine|asset|device|engine){_ID}",
    "label": r"(label|class|fault|failure)s?(id|no|nr|num|number|name|code|type|class|label)?"
    r"|target|(is)?anomaly|isfault|groundtruth",
    "tag": rf"(tag|node|sensor|variable|point|signal|item|parameter|metric|channel){_ID}|name",
    "value": rf"({_TYPE}|var|tag|point|measure|data)?(values?|val|wert)(y|\W*{_TYPE}|[(\[].*)?"
    rf"|{_TYPE}v",
    "reading": r"reading|measurement|messwert",
    "counter": rf"(row|line|record|seq|sequence|idx){_ID}|id|#|nr",
    "description": r"(tag|point|signal|sensor|item)?(descr?|description|descriptor)|beschreibung",
    "measure": r"units|uom|eng(ineering)?\W?units?|unitofmeasure(ment)?|einheit",
    "comment": r"(tag)?comment",
    "remark": r"trendflags|substituted|annotated",
    "unnamed": r"unnamed:\d+|indexlevel\d+|index|level0",
}
_NOT_SENSORS = {
    "time": "a time",
    "date": "a date",
    "run": "a run id",
    "unit": "a run id",
    "label": "labels",
    "counter": "a row counter",
    "count": "a row counter",
    "remark": "a historian's remarks",
}
LEGEND = ("description", "measure")  # what a file may say of a tag; the second is its unit
_SAYS_TIME = re.compile(r"time(?!zone)|date|stamp|epoch|clock|unix|utc|zeit|datum")


def obvious(role: str, columns: Iterable[str]) -> list[str]:
    return [column for column in columns if re.fullmatch(_OBVIOUS[role], fold(column))]


def says_time(column: str) -> bool:
    """Whether time comes into the name, as it does in `save_time` and also in `Cycle time`."""
    return bool(_SAYS_TIME.search(bare(column)) or obvious("time", [column]))


def why_not_a_sensor(column: str) -> str | None:
    if obvious("unnamed", [column]):
        return "it has no name of its own"
    kinds = [kind for role, kind in _NOT_SENSORS.items() if obvious(role, [column])]
    return f"its name suggests {kinds[0]} (--keep overrides that)" if kinds else None
