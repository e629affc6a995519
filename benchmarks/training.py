"""Training speed of each network beside PyTorch: `python -m benchmarks.training`.

Each contender trains the same network with the same loss and optimiser, on windows that it
gathers by index from one table of synthetic rows. They take turns, a round each. The first round
compiles and is not counted; the figure is the fastest of the others, since whatever else runs on
the machine can only add time.
"""

import argparse
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# JAX would otherwise take most of the GPU's memory, and leave PyTorch none.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import numpy as np
import torch

from benchmarks.torch_networks import AttnCnn, LgCnn, StreamHeads
from tefd_tf.backend import describe_device, gpu_names, keras, ops
from tefd_tf.data.windows import window_spans
from tefd_tf.networks.attn_cnn import build_attn_cnn
from tefd_tf.networks.lg_cnn import build_lg_cnn
from tefd_tf.networks.stream_cnn import build_heads, call_heads
from tefd_tf.training import loop
from tefd_tf.training.cpu_form import fastest_form
from tefd_tf.training.pipeline import window_batches

ROWS = 11_000


@dataclass(frozen=True)
class Case:
    """A network at its paper's sizes, or else at those of Tennessee Eastman."""

    window: int
    sensors: int  # for stream_cnn, the pooled features of a row
    classes: int
    batch: int
    steps_per_epoch: int
    label_mask: bool
    build: Callable[[int, int, int], keras.Model]
    twin: Callable[[int, int, int], Any]
    xla: bool = False


def stream_heads(window: int, features: int, classes: int) -> keras.Model:
    """stream_cnn's first three heads, blended evenly, from a row of `activity` then `trend`."""
    row, activity = keras.Input((window, features), name="scaled"), 7 * 3 * 52
    parts = {"activity": row[:, 0, :activity], "trend": row[:, 0, activity:]}
    widths = {"activity": activity, "trend": features - activity, "tails": 1}
    logits = call_heads(build_heads(widths, 52, classes, 4, (32, 8), seed=0)[:3], parts)
    return keras.Model({"scaled": row}, ops.mean(logits[0] + logits[1] + logits[2], axis=1))


CASES = {
    "attn_cnn": Case(
        12, 52, 22, 100, 108, True,
        lambda *shape: fastest_form(build_attn_cnn(*shape, prior="label")),  # type: ignore[misc]
        AttnCnn,
    ),
    "lg_cnn": Case(
        20, 50, 20, 128, 150, False,
        lambda *shape: fastest_form(build_lg_cnn(*shape)),
        LgCnn,
    ),
    "stream_cnn": Case(
        1, 7 * 3 * 52 + 16 * 21 + 1, 21, 256, 500, False,
        stream_heads,
        lambda *shape: StreamHeads(stream_heads(*shape).get_weights(), 52),
        xla=True,
    ),
}  # fmt: skip


@dataclass(frozen=True)
class Table:
    values: np.ndarray
    labels: np.ndarray
    masks: np.ndarray
    ends: np.ndarray  # [rounds, steps, batch]


def synthetic_table(case: Case, rounds: int, steps: int) -> Table:
    rng = np.random.default_rng(0)
    labels = np.arange(ROWS) * case.classes // ROWS
    masks = (rng.random((case.classes, case.sensors)) < 0.3).astype(np.float32)
    values = rng.normal(size=(ROWS, case.sensors)).astype(np.float32) + masks[labels]
    return Table(
        values, labels, masks, rng.integers(case.window, ROWS, (rounds, steps, case.batch))
    )


def keras_rounds(case: Case, table: Table) -> Iterator[object]:
    spans = window_spans(np.array([0, ROWS]), np.concatenate(table.ends))
    masks = table.masks if case.label_mask else None
    batches = window_batches({"scaled": table.values}, table.labels, spans, case.window, masks)
    model = case.build(case.window, case.sensors, case.classes)
    stage = table.ends.shape[1]
    return loop.train_in_stages(model, batches, keras.optimizers.Adam(), stage=stage, xla=case.xla)


def torch_rounds(case: Case, table: Table, device: str, mode: str) -> Iterator[None]:
    model = case.twin(case.window, case.sensors, case.classes).to(device)
    if "channels-last" in mode:
        model = model.to(memory_format=torch.channels_last)
    if "compiled" in mode:
        model = torch.compile(model, mode="reduce-overhead" if device == "cuda" else None)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    values, labels, masks, ends = (
        torch.tensor(array, device=device)
        for array in (table.values, table.labels, table.masks, table.ends)
    )
    offsets = torch.arange(1 - case.window, 1, device=device)
    for steps in ends:
        for rows in steps:
            targets = labels[rows]
            prior = [masks[targets][:, None]] if case.label_mask else []
            optimizer.zero_grad()
            logits = model(values[rows[:, None] + offsets], *prior)
            loss = torch.nn.functional.cross_entropy(logits, targets)
            loss.backward()
            optimizer.step()
        next(model.parameters()).sum().item()  # waits for a GPU
        yield


def compare(name: str, rounds: int, steps: int | None, modes: list[str]) -> None:
    case = CASES[name]
    steps = steps or case.steps_per_epoch
    table = synthetic_table(case, rounds + 1, steps)
    device = "cuda" if gpu_names() else "cpu"
    contenders = {"tefd-tf": keras_rounds(case, table)} | {
        f"PyTorch {mode}": torch_rounds(case, table, device, mode) for mode in modes
    }
    seconds: dict[str, list[float]] = {contender: [] for contender in contenders}
    for _ in range(rounds + 1):
        for contender, training in contenders.items():
            start = time.perf_counter()
            next(training)
            seconds[contender].append(time.perf_counter() - start)

    print(f"\n{name}: batch {case.batch}, {rounds} rounds of {steps} steps")
    best = {contender: min(times[1:]) for contender, times in seconds.items()}
    for contender, taken in best.items():
        print(
            f"  {contender:32}{taken / steps * 1e3:8.2f} ms a step"
            f"{steps * case.batch / taken:12,.0f} rows/s"
            f"   first round {seconds[contender][0]:.1f} s"
        )
    ours = best.pop("tefd-tf")
    print(f"  {min(best.values()) / ours:.2f}x the fastest PyTorch mode", flush=True)


def profile(name: str, steps: int = 30) -> None:
    """Prints the shares of TensorFlow's own kernels in a round. XLA's parts are not among them."""
    import tensorflow as tf
    from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

    training = keras_rounds(CASES[name], synthetic_table(CASES[name], 2, steps))
    next(training)
    with tempfile.TemporaryDirectory() as folder:
        with tf.profiler.experimental.Profile(folder):
            next(training)
        trace = XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())
    taken: Counter[str] = Counter()
    for plane in trace.planes:
        for event in (event for line in plane.lines for event in line.events):
            label = plane.event_metadata[event.metadata_id].name
            if operation := re.fullmatch(r"[^:]+:(\w+)", label):
                taken[operation[1]] += event.duration_ps
    print(f"\n{name}")
    for kind, duration in taken.most_common(14):
        print(f"  {kind:40}{duration / taken.total():6.1%}")


def main() -> None:
    modes = ["eager", "channels-last", "compiled", "compiled-channels-last"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--modes", nargs="+", choices=modes, default=modes)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="in a round; by default the paper's epoch")
    parser.add_argument("--profile", action="store_true", help="ours alone, by operation")
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True  # as TensorFlow and JAX do
    print(f"{describe_device()}; PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    print(f"AVX-512: {'yes' if torch.backends.cpu.get_cpu_capability() == 'AVX512' else 'no'}")
    for name in arguments.networks:
        if arguments.profile:
            profile(name)
        else:
            compare(name, arguments.rounds, arguments.steps, arguments.modes)


if __name__ == "__main__":
    main()
