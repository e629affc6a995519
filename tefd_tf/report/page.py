"""The report: one HTML file that holds its script and its data, and fetches nothing."""

import base64
import hashlib
from importlib import resources
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.evaluation.results import Evaluation
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.predictor import Predictor
from tefd_tf.reading import Reading
from tefd_tf.report.content import page_content
from tefd_tf.report.subject import Subject
from tefd_tf.storage.files import staged

# The page's parts share one scope, and come after those that they use.
PARTS = (
    *("elements", "clock", "packing", "states", "table", "chart", "links"),
    *("now", "timeline", "alarms", "trend", "attention", "evidence", "quality", "scores", "report"),
)


def write_report(
    target: Path,
    model: Predictor,
    reading: Reading,
    diagnosis: Diagnosis,
    evaluation: Evaluation | None = None,
    delays: Delays = DEFAULT_DELAYS,
    title: str = "Fault diagnosis",
) -> None:
    """With an `evaluation`, the page also shows the truth and scores. `title` names the data."""
    content = page_content(Subject(model, reading, diagnosis, evaluation, delays), title)
    code, style = script() + _web("start.js"), stylesheet()
    templates = Environment(autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    templates.filters["digest"] = _digest
    page = templates.from_string(_web("page.html.j2"))
    with staged(target) as draft:
        draft.write_bytes(page.render(content=content, script=code, style=style).encode())


def title_of(data: list[Path]) -> str:
    """The data by its name alone: a report is passed on, and a path says too much."""
    first = data[0].resolve().name
    return first if len(data) == 1 else f"{first} and {len(data) - 1:,} more"


def script() -> str:
    """Defines `showReport(element, content)`, which draws what `page_content` gives."""
    return "\n".join([_web("vendor/uPlot.iife.min.js"), *(_web(f"{part}.js") for part in PARTS)])


def stylesheet() -> str:
    return _web("vendor/uPlot.min.css") + _web("report.css")


def _web(name: str) -> str:
    return (resources.files(__package__) / "web" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    """How a content policy names the one script or style that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
