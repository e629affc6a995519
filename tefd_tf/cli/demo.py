"""`tefd demo`."""

from pathlib import Path
from typing import Annotated

import typer

from tefd_tf.cli.console import say
from tefd_tf.cli.diagnose import read_and_diagnose, write_diagnosis
from tefd_tf.cli.evaluate import say_evaluation
from tefd_tf.cli.serve import DEFAULT_PORT, Port, serving
from tefd_tf.data.options import ReadOptions
from tefd_tf.errors import InputError

_FILES = ("train.csv", "test.csv", "model", "diagnosis.csv", "report.html")
_MARK = ".tefd-demo"
_STATE = "live-state"


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to work in.")] = Path(
        "tefd-demo"
    ),
    live: Annotated[
        bool, typer.Option("--live", help="Then replay some units into `tefd serve`.")
    ] = False,
    port: Port = DEFAULT_PORT,
) -> None:
    """Fit on the Tennessee Eastman benchmark, diagnose its test runs, and write a report."""
    paths = [out / name for name in (*_FILES, *[_STATE] * live)]
    # train.csv and model are likely names for a user's own work.
    if not (out / _MARK).exists() and (taken := [path for path in paths if path.exists()]):
        raise InputError(f"The demo would replace {taken[0]}. Choose another folder with --out.")
    if not live:
        _fit_and_report(out)
        return
    with serving():
        from tefd_tf.service.replay import replayed_service

        if not (out / "model").exists():
            _fit_and_report(out)
        with replayed_service(out / "model", out / _STATE, port) as service:
            say(f"Replaying some units, whose faults begin within a minute. Open {service.url}")
            service.run()


def _fit_and_report(out: Path) -> None:
    train_csv, test_csv, model_folder, diagnosis_csv, report = (out / name for name in _FILES)

    from tefd_tf.datasets import load_braatz

    train, test = load_braatz()

    from tefd_tf.backend import describe_device
    from tefd_tf.evaluation import evaluate
    from tefd_tf.model import fit
    from tefd_tf.report.demo import write_demo_report
    from tefd_tf.storage.tables import write_table

    say(f"Fitting on Tennessee Eastman's {len(train.classes) - 1} faults, on {describe_device()}.")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()
    write_table(train_csv, [train.to_frame()])
    write_table(test_csv, [test.to_frame()])
    model = fit(train)
    model.save(model_folder)

    reading, diagnosis = read_and_diagnose(model, [test_csv], ReadOptions(), labels=True)
    result = evaluate(reading.runs, diagnosis)
    write_demo_report(report, model, reading)
    say(f"On the {len(test)} test runs:")
    say_evaluation(result)
    say()
    say(write_diagnosis(diagnosis_csv, reading, diagnosis))
    say(f"The model is in {model_folder}. Open {report} in a browser.")
