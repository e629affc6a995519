"""The peers that need PyTorch or LightGBM, on the protocol of `experiments.compare`."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightgbm import LGBMClassifier
from torch import nn

from experiments.compare import Data, Names, compare, peer
from experiments.peers import HISTORY, Learner, Logits, on_features, rolling_statistics, tuned
from experiments.protocol import run_command
from tefd_tf.data.runs import UNLABELLED, Runs

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_STEPS, _BATCH, _CROP = 1500, 32, 2 * HISTORY


def lightgbm(leaves: int = 31) -> Learner:
    def classifier(seed: int) -> Any:
        return LGBMClassifier(
            n_estimators=200,
            num_leaves=leaves,
            learning_rate=0.05,
            reg_lambda=1,
            colsample_bytree=0.3,  # with fewer bins, over three times as fast and as accurate
            max_bin=63,
            random_state=seed,
            verbose=-1,
        )

    return on_features(rolling_statistics, classifier, stride=4)


class Gru(nn.Module):
    def __init__(self, sensors: int, classes: int, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(sensors, width, num_layers=2, batch_first=True, dropout=0.1)
        self.out = nn.Linear(width, classes)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return self.out(self.gru(rows)[0])


class Fcn(nn.Module):
    """Three causal convolutions of 8, 5 and 3 rows, then means over a short and a long span."""

    def __init__(self, sensors: int, classes: int, width: int) -> None:
        super().__init__()
        blocks: list[nn.Module] = []
        for before, after, size in [
            (sensors, width, 8),
            (width, 2 * width, 5),
            (2 * width, width, 3),
        ]:
            blocks += [nn.ZeroPad1d((size - 1, 0)), nn.Conv1d(before, after, size)]
            blocks += [nn.BatchNorm1d(after), nn.ReLU()]
        self.blocks = nn.Sequential(*blocks)
        self.out = nn.Linear(2 * width, classes)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        maps = self.blocks(rows.transpose(1, 2))
        spans = (8, HISTORY - 13)
        means = [nn.functional.avg_pool1d(nn.functional.pad(maps, (n - 1, 0)), n, 1) for n in spans]
        return self.out(torch.cat(means, dim=1).transpose(1, 2))


def learn_sequences(kind: type, width: int, runs: Runs, seed: int) -> Logits:
    """Trains on every row of random crops of the runs."""
    assert runs.labels is not None
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = kind(len(runs.sensors), len(runs.classes), width).to(_DEVICE)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=_STEPS)
    values = torch.as_tensor(np.arcsinh(runs.values), device=_DEVICE)
    labels = torch.as_tensor(runs.labels, dtype=torch.long, device=_DEVICE)
    crop = min(_CROP, runs.lengths.min())
    for _ in range(_STEPS):
        run = rng.integers(len(runs), size=_BATCH)
        # Starts are clipped, so that the first rows, which hold the onsets, are drawn often.
        offsets = np.maximum(rng.integers(-crop // 2, runs.lengths[run] - crop + 1), 0)
        rows = torch.as_tensor((runs.bounds[run] + offsets)[:, None] + np.arange(crop))
        logits = network(values[rows]).flatten(0, 1)
        loss = nn.functional.cross_entropy(logits, labels[rows].flatten(), ignore_index=UNLABELLED)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        schedule.step()
    network.eval()

    def logits_of(other: Runs) -> np.ndarray:
        each_run = torch.as_tensor(np.arcsinh(other.values), device=_DEVICE).split(
            other.lengths.tolist()
        )
        with torch.no_grad():
            return (
                torch.cat([network(run[None])[0] for run in each_run]).log_softmax(1).cpu().numpy()
            )

    return logits_of


CANDIDATES: dict[str, list[Learner]] = {
    "GRU": [partial(learn_sequences, Gru, width) for width in (64, 128)],
    "FCN": [partial(learn_sequences, Fcn, width) for width in (64, 128)],
    "LightGBM": [lightgbm(31), lightgbm(8)],
}
METHODS = {name: peer(partial(tuned, each)) for name, each in CANDIDATES.items()}


def main(
    data: Data = None, method: Names = None, seeds: int = 3, out: Path = Path("results/peers.json")
) -> None:
    """Diagnosis rates of a GRU, an FCN and LightGBM."""
    compare(METHODS, method, data, range(seeds), out)


if __name__ == "__main__":
    run_command(main)
