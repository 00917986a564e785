"""Each subject's features, computed once for all the folds, models and targets that use them."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from reggnn.cohort import Cohort
from reggnn.features import Features, log_amplitudes
from reggnn.models.solver import Embedded, Input, Solver
from reggnn.threads import map_rows

SHARED_BYTES = 2.5e8  # kept for other targets or rows: of each input's folds, and of the edges


class Embeddings:
    """A cohort's embeddings, as they are asked for, on `jobs` threads.

    With a `whole`, they are the given rows of a larger cohort's. Work on a fold is kept only where
    it is `shared`.
    """

    def __init__(
        self,
        cohort: Cohort,
        jobs: int = 1,
        whole: tuple[Embeddings, np.ndarray] | None = None,
        shared: bool = False,
    ) -> None:
        self.cohort, self.jobs, self._whole = cohort, jobs, whole
        self._shared = shared
        self._known: dict[Hashable, Any] = {}
        self._room_for_targets = SHARED_BYTES if shared else 0

    def once[Kept](self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """Anything that depends on these subjects' scans alone, made at its first use."""
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def for_all_targets[Kept](self, key: Hashable, make: Callable[[], Kept], size: float) -> Kept:
        """Like `once`, but kept only if work is shared and there is room for `size` more bytes."""
        if key not in self._known:
            if size > self._room_for_targets:
                return make()
            self._room_for_targets -= size
        return self.once(key, make)

    def of(self, features: Features | None, name: str | None = None) -> np.ndarray:
        """A set's embedding by these `features`, or else its connectomes; unnamed, the first's."""
        own = self.cohort.sets[name or self.cohort.name]
        if features is None:
            return own.connectomes

        def make() -> np.ndarray:
            if self._whole:
                return self._whole[0].of(features, name)[self._whole[1]]
            return self.compute(features, own.connectomes)

        return self.once((repr(features), own.name), make)

    def compute(self, features: Features, X: np.ndarray) -> np.ndarray:
        """The embedding of any connectomes, which is not kept."""
        with threadpool_limits(1):  # so that rounding does not depend on the machine's cores
            return map_rows(features.embed, X, self.jobs)

    def for_solver(self, solver: Solver) -> np.ndarray | list[Embedded]:
        """What a solver takes."""
        inputs = solver.inputs or (Input(self.cohort.name),)
        if not solver.joins_sources:
            return self.of(solver.features, inputs[0].set)
        return [self._embedded(solver.features, each) for each in inputs]

    def _embedded(self, features: Features | None, given: Input) -> Embedded:
        def make() -> Embedded:
            amplitudes = self.cohort.sets[given.set].amplitudes
            if given.amplitudes and amplitudes is not None:
                values = log_amplitudes(amplitudes)
            else:
                values = self.of(features, given.set)
            fold_bytes = 8 * len(values) * min(values.shape)
            return Embedded(values, given.amplitudes, int(SHARED_BYTES / fold_bytes) * self._shared)

        return self.once((repr(features), given), make)
