"""Many sparse regressions at once, from one scatter matrix."""

import numpy as np

_MOST_REGRESSORS = 64
_ROUNDS = 6  # of re-estimating each regressor's penalty
_STRICTNESS = 5.0  # a regressor survives if its squared t-statistic is above about this
_ROWS_PER_REGRESSOR = 4  # at least; with fewer, a regression fits noise
_CLEAR = 12  # the squared t-statistic from which a regressor is plainly needed


def sparse_whitening(scatter: np.ndarray, count: float, targets: int) -> np.ndarray:
    """`[variables, targets]`: from centred variables to independent errors of unit variance.

    Each of the first `targets` variables is regressed on the few later ones that matter, found
    by automatic relevance determination among a shortlist.
    """
    size = int(
        np.clip(count // _ROWS_PER_REGRESSOR, 1, min(_MOST_REGRESSORS, len(scatter) - targets))
    )
    chosen = _shortlist(scatter, count, targets, size)
    each = np.arange(targets)[:, None]
    among, cross = scatter[chosen[:, :, None], chosen[:, None, :]], scatter[each, chosen]
    own = np.diagonal(among, axis1=1, axis2=2)
    penalty = 1e-9 * own
    for _ in range(_ROUNDS):
        inverse = np.linalg.inv(among + penalty[..., None] * np.eye(size))
        slopes = np.einsum("tij,tj->ti", inverse, cross)
        used = np.clip(1 - penalty * np.diagonal(inverse, axis1=1, axis2=2), 1e-9, 1)
        explained = np.sum(slopes * (2 * cross - np.einsum("tij,tj->ti", among, slopes)), axis=1)
        total = np.diag(scatter)[:targets]
        variance = np.maximum(total - explained, 1e-12 * total) / (count - used.sum(axis=1))
        penalty = _STRICTNESS * variance[:, None] * used / (slopes**2 + 1e-30)
        penalty = np.clip(penalty, 1e-12 * own, 1e6 * own)
    whitening = np.eye(len(scatter), targets)
    whitening[chosen, each] = -slopes
    return whitening / np.sqrt(variance * (1 + 2 * used.sum(axis=1) / count))


def _shortlist(scatter: np.ndarray, count: float, targets: int, size: int) -> np.ndarray:
    """`[targets, size]` regressors: those clear in the full regression, then forward selection.

    Forward selection alone would miss two regressors that matter only as a difference, which is
    how a controller's integral shows.
    """
    root = np.linalg.inv(
        np.linalg.cholesky(scatter[::-1, ::-1] * (1 + 1e-10 * np.eye(len(scatter))))
    )
    squares = root[::-1, ::-1] ** 2  # row i is the regression of i on all that follow it
    later = np.cumsum(squares[::-1], axis=0)[::-1][1 : targets + 1]
    t_squared = squares[:targets] / (later + 1e-300) * max(count - len(scatter), 0)

    each = np.arange(targets)
    free = np.arange(len(scatter)) > each[:, None]
    cross, left = scatter[:targets].copy(), np.tile(np.diag(scatter), (targets, 1))
    factors = np.zeros((targets, size, len(scatter)))
    chosen = np.zeros((targets, size), int)
    for step in range(size):
        left = np.maximum(left, 1e-10 * np.diag(scatter))
        pick = np.argmax(np.where(free, cross**2 / left, -1), axis=1)
        if step < size // 2:
            clearest = np.argmax(np.where(free, t_squared, -1), axis=1)
            pick = np.where(t_squared[each, clearest] > _CLEAR, clearest, pick)
        known = (factors[each, :step, pick][:, None] @ factors[:, :step])[:, 0]
        scale = np.sqrt(left[each, pick])[:, None]
        factors[:, step] = (scatter[pick] - known) / scale
        cross -= factors[:, step] * cross[each, pick][:, None] / scale
        left -= factors[:, step] ** 2
        chosen[:, step], free[each, pick] = pick, False
    return chosen
