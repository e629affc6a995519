"""The default network beside simple peers on working plants, with default options."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from experiments.peers import boosting, tuned
from experiments.protocol import run_command
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import NORMAL, Runs
from tefd_tf.data.thinning import excerpt
from tefd_tf.evaluation import evaluate
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.model import fit
from tefd_tf.reading import read_training, read_with
from tefd_tf.settings import Settings

Figures = dict[str, float]
Results = Iterator[tuple[str, Figures]]  # by method

RECOVERY = 12 * 3600.0  # seconds after each of the year's faults that are not scored
HOLE_EVERY = 10  # one event in so many is taken out of the year's log
SKAB_ROWS = 400  # of each file, to learn from: the data set's own protocol
WARM_UP_ROWS = 3000  # of the pump's fault-free run, to learn from
PEER_LEAVES = 15  # larger trees learn a few events by heart
PCA_VARIANCE, PCA_QUANTILE = 0.9, 0.99


def _rates(test: Runs, diagnosis: Diagnosis) -> Figures:
    result = evaluate(test, diagnosis)
    return {
        "at 2%": result.diagnosis_rate,
        "as shipped": result.shipped_diagnosis_rate,
        "false-alarm rate": result.shipped_false_alarm_rate,
        "false alarms a week": 7 * result.false_alarms_per_day,
    }


def _read(file: Path, **options: str | float) -> Runs:
    return read_training(file, ReadOptions(**options)).runs  # type: ignore[arg-type]


def year(data: Path, settings: Settings, peers: bool) -> Results:
    folder = data / "plant-year"
    log = str(folder / "train-events.csv")
    model = fit(folder / "train.parquet", settings, ReadOptions(events=log))
    scored = {"events": folder / "test-events.csv", "recovery": RECOVERY}
    test = read_with(model.schema, folder / "test.parquet", True, **scored).runs
    yield "stream_cnn", _rates(test, model.diagnose_runs(test))
    if peers:
        train = _read(folder / "train.parquet", events=log, recovery=RECOVERY)
        yield (
            "boosting",
            _rates(test, tuned([boosting(PEER_LEAVES)], train, settings.seed, (1,))(test)),
        )


def year_with_holes(data: Path, settings: Settings, peers: bool) -> Results:
    """Also counts the missing events that were listed, among those of faults that can be seen."""
    folder = data / "plant-year"
    log = pd.read_csv(
        folder / "train-events.csv", parse_dates=["start", "end"], dtype={"fault": str}
    )
    holes = log.sample(len(log) // HOLE_EVERY, random_state=settings.seed)
    model = fit(folder / "train.parquet", settings, ReadOptions(events=log.drop(holes.index)))
    scored = {"events": folder / "test-events.csv", "recovery": RECOVERY}
    test = read_with(model.schema, folder / "test.parquet", True, **scored).runs
    holes = holes[
        holes["fault"].isin([v.name for v in model.validation if not v.confusable_with_normal])
    ]
    starts, ends = (pd.to_datetime(model.unlogged_events[each]) for each in ("start", "end"))
    found = sum(((starts <= hole.end) & (ends >= hole.start)).any() for hole in holes.itertuples())
    counts = {"visible holes": len(holes), "of them listed": found, "listed in all": len(starts)}
    yield "stream_cnn", _rates(test, model.diagnose_runs(test)) | counts


def _two_folds(runs: Runs, settings: Settings, peers: bool) -> Results:
    """The recordings of each fault take turns. The figures are means over the two folds."""
    assert runs.labels is not None
    faults = (
        pd.Series(np.maximum.reduceat(runs.labels, runs.bounds[:-1]))
        .groupby(list(runs.names), sort=False)
        .max()
    )
    faults = faults[faults.map(faults.value_counts()) > 1]
    fold = pd.Series(runs.names).map(faults.groupby(faults).cumcount() % 2).to_numpy()
    for held_out in (0, 1):
        train, test = (
            runs.select(np.flatnonzero(fold == each)) for each in (1 - held_out, held_out)
        )
        yield "stream_cnn", _rates(test, fit(train, settings).diagnose_runs(test))
        if peers:
            yield (
                "boosting",
                _rates(test, tuned([boosting(PEER_LEAVES)], train, settings.seed, (1,))(test)),
            )


def pump_faults(data: Path, settings: Settings, peers: bool) -> Results:
    return _two_folds(_read(data / "pump/faults.parquet", label="label"), settings, peers)


def air_faults(data: Path, settings: Settings, peers: bool) -> Results:
    return _two_folds(_read(data / "air-handler/simulated.parquet", label="label"), settings, peers)


def _pca(train: Runs, test: Runs) -> np.ndarray:
    """Whether T2 or the squared error passes its limit, set on held-out blocks of time."""
    usual = np.nan_to_num(np.nanmedian(train.values, axis=0))
    learned, new = (np.where(np.isnan(each.values), usual, each.values) for each in (train, test))

    def statistics(learned: np.ndarray, new: np.ndarray) -> np.ndarray:
        scaler = StandardScaler().fit(learned)
        pca, scaled = (
            PCA(PCA_VARIANCE, whiten=True).fit(scaler.transform(learned)),
            scaler.transform(new),
        )
        scores = pca.transform(scaled)
        return np.c_[
            np.square(scores).sum(1), np.square(scaled - pca.inverse_transform(scores)).sum(1)
        ]

    held_out = np.vstack([statistics(learned[a], learned[b]) for a, b in KFold(4).split(learned)])
    return np.max(statistics(learned, new) - np.quantile(held_out, PCA_QUANTILE, axis=0), 1) > 0


def _from_normal(cases: list[tuple[Runs, Runs, int]], settings: Settings, peers: bool) -> Results:
    """Each case is normal rows to learn from, rows to diagnose, and how many of those to skip."""

    def ours(train: Runs, test: Runs) -> np.ndarray:
        return fit(replace(train, labels=None), settings).diagnose_runs(test).state != NORMAL

    faulty = np.concatenate(
        [
            (np.zeros(len(t.values)) if t.labels is None else t.labels)[skip:] > 0
            for _, t, skip in cases
        ]
    )
    for name, detect in ({"stream_cnn": ours} | ({"PCA": _pca} if peers else {})).items():
        flagged = np.concatenate([detect(train, test)[skip:] for train, test, skip in cases])
        found = (
            {"detected": flagged[faulty].mean(), "F1": f1_score(faulty, flagged)}
            if faulty.any()
            else {}
        )
        yield name, {"false-alarm rate": flagged[~faulty].mean(), **found}


def pump_protocol(data: Path, settings: Settings, peers: bool) -> Results:
    runs = _read(data / "pump/faults.parquet", label="label")
    files = [
        runs.select(np.flatnonzero(np.array(runs.names) == name))
        for name in sorted(set(runs.names))
    ]
    return _from_normal(
        [(excerpt(f, np.arange(SKAB_ROWS)), f, SKAB_ROWS) for f in files], settings, peers
    )


def pump_drift(data: Path, settings: Settings, peers: bool) -> Results:
    runs = _read(data / "pump/steady.parquet")
    return _from_normal(
        [(excerpt(runs, np.arange(WARM_UP_ROWS)), runs, WARM_UP_ROWS)], settings, peers
    )


def air_normal(data: Path, settings: Settings, peers: bool) -> Results:
    runs = _read(data / "air-handler/real.parquet", label="label")
    assert runs.labels is not None
    learned = np.flatnonzero(runs.labels[runs.bounds[:-1]] == NORMAL)[::2]
    others = np.setdiff1d(np.arange(len(runs)), learned)
    return _from_normal([(runs.select(learned), runs.select(others), 0)], settings, peers)


def lathe_production(data: Path, settings: Settings, peers: bool) -> Results:
    table = pd.read_csv(data / "lathe/production.csv.gz", dtype={"run": str, "value": str})
    names = sorted(table["run"].unique())
    early = table["run"].isin(names[: len(names) // 2])
    train = read_training(table[early])
    return _from_normal(
        [(train.runs, read_with(train.schema, table[~early]).runs, 0)], settings, peers
    )


TASKS: dict[str, Callable[[Path, Settings, bool], Results]] = {
    task.__name__: task
    for task in (
        year,
        year_with_holes,
        pump_faults,
        air_faults,
        pump_protocol,
        pump_drift,
        air_normal,
        lathe_production,
    )
}


def main(
    data: Annotated[Path, typer.Option(help="The folder of the plants' folders.")],
    task: Annotated[list[str] | None, typer.Option(help=f"Any of {list(TASKS)}.")] = None,
    seed: int = 0,
    peers: bool = True,
) -> None:
    """Prints each task's figures, by method."""
    if strangers := set(task or ()) - set(TASKS):
        raise typer.BadParameter(f"Expected tasks among {list(TASKS)}, received {strangers}.")
    for name in task or TASKS:
        results = TASKS[name](data, Settings(seed=seed), peers)
        table = pd.DataFrame([{"method": method, **figures} for method, figures in results])
        print(
            f"{name}\n{table.groupby('method', sort=False).mean().round(3).to_string()}\n",
            flush=True,
        )


if __name__ == "__main__":
    run_command(main)
