"""Has the pieces scored, each unit's in order, with only a few of them in memory at once."""

import math
import pickle
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from itertools import islice, pairwise

from tefd_tf import progress
from tefd_tf.data import disk
from tefd_tf.data.runs import Runs
from tefd_tf.fleet.assembly import Assembly
from tefd_tf.fleet.cluster import Cluster
from tefd_tf.fleet.pieces import Piece, chains_of
from tefd_tf.fleet.task import (
    Outcome,
    Task,
    diagnose_excerpt,
    lead_in_rows,
    score_piece,
)
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.following import Follower
from tefd_tf.inference.predictor import Predictor

_TASKS_PER_THREAD = 2  # so that a worker has its next piece at hand when it finishes one


def diagnose_in_pieces(model: Predictor, runs: Runs, cluster: Cluster | None = None) -> Diagnosis:
    """As `model.diagnose_runs`, in bounded memory. `probabilities` may be a `DiskArray`.

    The pieces are the same with a `cluster` as without one, and so is the result.
    """
    size = disk.block_rows(runs.values)
    if cluster is None and len(runs.values) <= size:
        return model.diagnose_runs(runs)
    chains, assembly = chains_of(runs, size), Assembly(model, runs)
    with progress.bar("Diagnosing", len(runs.values)) as advance:

        def accept(piece: Piece, diagnosis: Diagnosis) -> None:
            assembly.add(piece, diagnosis)
            advance(len(diagnosis.state))

        if cluster is None:
            for chain in chains:
                follower = Follower(model)
                for piece in chain:
                    accept(piece, diagnose_excerpt(follower, piece.excerpt(runs)))
        else:
            slots = _TASKS_PER_THREAD * cluster.threads()
            _Dispatcher(model, pickle.dumps(model), runs, cluster.executor, accept).run(
                chains, slots
            )
    return assembly.diagnosis()


@dataclass(frozen=True, eq=False)
class _Dispatcher:
    """A unit's state comes back here between its tasks, so that a worker that dies takes
    nothing with it, and the scheduler need not keep the rows of finished tasks to redo them."""

    model: Predictor
    pickled: bytes
    runs: Runs
    executor: Executor
    accept: Callable[[Piece, Diagnosis], None]

    def run(self, chains: list[list[Piece]], slots: int) -> None:
        """Follows at most `slots` chains at once."""
        pieces = sum(map(len, chains))
        unstarted = deque(self._follow(c, math.ceil(slots * len(c) / pieces)) for c in chains)
        waiting: dict[Future[Outcome], Iterator[Future[Outcome]]] = {}
        while unstarted or waiting:
            if unstarted and len(waiting) < slots:
                chain = unstarted.popleft()
            else:
                chain = waiting.pop(wait(waiting, return_when=FIRST_COMPLETED).done.pop())
            if future := next(chain, None):
                waiting[future] = chain

    def _follow(self, chain: list[Piece], share: int) -> Iterator[Future[Outcome]]:
        """Yields each future that it must wait for. `share` is how many tasks it may have.

        Without a baseline a unit soon forgets, so later pieces start at once from a guess at its
        state. One whose guess proves wrong is scored again.
        """
        guessable = pairwise(chain if share > 1 and not self.model.memory else [])
        ahead, last = deque([self._submit(chain[0], None)]), None
        for piece in chain:
            for before, later in islice(guessable, share - len(ahead)):
                ahead.append(self._submit(later, last, before.tail(lead_in_rows(self.model))))
            outcome = None
            if ahead:
                yield (future := ahead.popleft())
                outcome = future.result()
            if outcome is None or (last and outcome.before != last.after):
                yield (future := self._submit(piece, last))
                outcome = future.result()
            self.accept(piece, outcome.diagnosis)
            last = outcome

    def _submit(
        self, piece: Piece, last: Outcome | None, lead_in: Piece | None = None
    ) -> Future[Outcome]:
        task = Task(
            self.pickled,
            piece.excerpt(self.runs),
            last.memory if last else None,
            lead_in.excerpt(self.runs) if lead_in else None,
        )
        return self.executor.submit(score_piece, task)
