"""The classical peers, each tuned on a validation fold and given the same history as we have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax, logsumexp
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier

from tefd_tf.data.folds import FOLDS, assign_folds
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.evaluation import metrics
from tefd_tf.inference.diagnosis import Diagnosis

HISTORY = 128
Logits = Callable[[Runs], np.ndarray]  # `[rows, classes]`
Learner = Callable[[Runs, int], Logits]  # from labelled runs and a seed
Diagnoser = Callable[[Runs], Diagnosis]


def _by_run(values: np.ndarray, runs: Runs) -> Any:
    return pd.DataFrame(values).groupby(runs.per_row(np.arange(len(runs))))


def rolling_statistics(runs: Runs, spans: Sequence[int] = (8, 32, HISTORY)) -> np.ndarray:
    """Each reading, with its mean and standard deviation over each span."""
    windows = [_by_run(runs.values, runs).rolling(span, min_periods=1) for span in spans]
    parts = [part.to_numpy(np.float32) for each in windows for part in (each.mean(), each.std())]
    return np.hstack([runs.values, *parts])


def stacked_rows(runs: Runs, count: int) -> np.ndarray:
    back = np.minimum(np.arange(count), runs.ages()[:, None])
    return runs.values[np.arange(len(back))[:, None] - back].reshape(len(back), -1)


def on_features(
    features: Callable[[Runs], np.ndarray], classifier: Callable[[int], Any], stride: int = 1
) -> Learner:
    """Fits `classifier(seed)`, in scikit-learn's style, to every `stride`th labelled row."""

    def learn(runs: Runs, seed: int) -> Logits:
        assert runs.labels is not None
        rows = np.flatnonzero(runs.labels != UNLABELLED)
        rows = rows[:: stride if len(rows) > 50_000 else 1]
        table = features(runs)[rows]
        table[:, np.isnan(table).all(axis=0)] = 0  # scikit-learn cannot bin an empty column
        fitted = classifier(seed).fit(table, runs.labels[rows])

        def logits(other: Runs) -> np.ndarray:
            result = np.full((len(other.values), len(runs.classes)), -50.0)
            parts = np.array_split(features(other), len(other.values) // 20_000 + 1)
            shares = np.concatenate([fitted.predict_proba(part) for part in parts])
            result[:, fitted.classes_] = np.log(shares + np.exp(-50))
            return result

        return logits

    return learn


class PcaPerClass:
    """A probabilistic PCA of each class; a row goes to the one that makes it likeliest."""

    def __init__(self, components: int) -> None:
        self.components = components

    def fit(self, rows: np.ndarray, labels: np.ndarray) -> PcaPerClass:
        self.classes_ = np.unique(labels)
        self.models_ = [PCA(self.components).fit(rows[labels == each]) for each in self.classes_]
        return self

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        likelihoods = np.column_stack([model.score_samples(rows) for model in self.models_])
        return np.exp(log_softmax(likelihoods, axis=1))


def boosting(leaves: int = 31, l2: float = 1) -> Learner:
    def classifier(seed: int) -> Any:
        return HistGradientBoostingClassifier(
            max_leaf_nodes=leaves,
            l2_regularization=l2,
            max_features=0.3,
            early_stopping=False,
            random_state=seed,
        )

    return on_features(rolling_statistics, classifier, stride=4)


def _stacked(count: int, kind: type, **options: Any) -> Learner:
    def features(runs: Runs) -> np.ndarray:
        return stacked_rows(runs, count).astype(np.float64)

    return on_features(features, lambda seed: kind(**options), stride=2)


def _filled_statistics(runs: Runs) -> np.ndarray:
    return np.nan_to_num(rolling_statistics(runs))


def _fisher(shrinkage: float, seed: int) -> Any:
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)


CANDIDATES: dict[str, list[Learner]] = {
    "PCA": [
        _stacked(rows, PcaPerClass, components=kept * rows) for rows in (1, 3) for kept in (25, 45)
    ],
    "FDA": [
        on_features(_filled_statistics, partial(_fisher, each), 2) for each in (1e-4, 1e-2, 0.3)
    ],
    "QDA": [
        _stacked(rows, QuadraticDiscriminantAnalysis, reg_param=ridge, tol=0)
        for rows in (2, 5)
        for ridge in (1e-7, 1e-4, 1e-2)
    ],
    "gradient boosting": [boosting(31), boosting(8)],
}


def trailing_mean(logits: np.ndarray, runs: Runs, span: int) -> np.ndarray:
    totals = np.vstack([np.zeros(logits.shape[1]), np.cumsum(logits, axis=0, dtype=float)])
    counts, ends = np.minimum(runs.ages() + 1, span), np.arange(1, len(logits) + 1)
    return (totals[ends] - totals[ends - counts]) / counts[:, None]


def to_diagnosis(logits: np.ndarray, classes: tuple[str, ...], threshold: float = 0) -> Diagnosis:
    score = logsumexp(logits[:, 1:], axis=1) - logits[:, NORMAL]
    fault = logits[:, 1:].argmax(axis=1) + 1
    state = np.where(score > threshold, fault, NORMAL)
    return Diagnosis(classes, np.exp(log_softmax(logits, axis=1)), score, state, fault)


@dataclass(frozen=True)
class _Trial:
    rate: float
    learner: Learner
    span: int
    threshold: float


def tuned(
    candidates: Sequence[Learner],
    runs: Runs,
    seed: int,
    spans: Sequence[int] = (1, 4, 16, 48, HISTORY),
) -> Diagnoser:
    """The candidate, and span of smoothing, with the best headline score on a held-out fold.

    That fold also sets the threshold. The winner is then fitted to everything.
    """
    assert runs.labels is not None
    normal = pd.DataFrame(runs.values[runs.labels == NORMAL], dtype=float)
    center, spread = normal.mean().fillna(0).to_numpy(), normal.std().fillna(1).to_numpy() + 1e-9

    def scaled(other: Runs) -> Runs:
        return replace(other, values=(other.values - center) / spread)

    folds = assign_folds(runs, seed)
    hidden = np.where(folds.may_learn(runs, HISTORY)[:, -1], runs.labels, UNLABELLED)
    held_out = folds.of_row == FOLDS - 1
    touched = np.add.reduceat(held_out, runs.bounds[:-1]) > 0
    check = scaled(runs.select(np.flatnonzero(touched)))
    assert check.labels is not None
    scored = metrics.scored_rows(check) & held_out[runs.per_row(touched)]
    trials = []
    for learner in candidates:
        logits = learner(replace(scaled(runs), labels=hidden), seed)(check)
        for span in spans:
            found = to_diagnosis(trailing_mean(logits, check, span), runs.classes)
            rates = metrics.diagnosis_rates(found.score, found.fault, check.labels, scored)
            threshold = metrics.threshold_at(found.score[scored & (check.labels == NORMAL)], 0.02)
            trials.append(_Trial(metrics.mean_rate(rates), learner, span, threshold))
    best = max(trials, key=lambda trial: trial.rate)
    final = best.learner(scaled(runs), seed)

    def diagnose(other: Runs) -> Diagnosis:
        logits = trailing_mean(final(scaled(other)), other, best.span)
        return to_diagnosis(logits, runs.classes, best.threshold)

    return diagnose
