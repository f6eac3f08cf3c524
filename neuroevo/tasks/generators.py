"""The global random generators, which some envs and all of Stable-Baselines3 draw from, and the caller owns."""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

type Play[Result] = Callable[[Sequence[int], Callable[[int], None] | None], list[Result]]


class States(NamedTuple):
    python: Any
    numpy: Any
    torch: Any

    @classmethod
    def now(cls) -> States:
        torch = _torch()
        return cls(random.getstate(), np.random.get_state(), torch and torch.get_rng_state())  # noqa: NPY002

    def restore(self) -> None:
        random.setstate(self.python)
        np.random.set_state(self.numpy)  # noqa: NPY002
        if self.torch is not None:
            _torch().set_rng_state(self.torch)

    def have_moved(self) -> bool:
        return States.now().differ_from(self)

    def differ_from(self, before: States) -> bool:
        if (self.python, self.numpy[2:]) != (before.python, before.numpy[2:]):
            return True
        is_torch_alike = before.torch is None or before.torch.equal(self.torch)
        return not is_torch_alike or self.numpy[1].tobytes() != before.numpy[1].tobytes()


def _torch() -> Any:
    """Torch, if someone has imported it."""
    torch = sys.modules.get("torch")
    return torch if hasattr(torch, "get_rng_state") else None


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed([seed & 0xFFFFFFFF, seed >> 32])  # noqa: NPY002
    if torch := _torch():
        torch.default_generator.manual_seed(seed)


class Turns:
    """Threads take turns at the generators, and the caller gets its own states back after each."""

    def __init__(self) -> None:
        self.lock = threading.RLock()

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        with self.lock:
            callers = States.now()
            try:
                yield
            finally:
                callers.restore()

    def callers_states(self) -> States | None:
        """None during another thread's turn."""
        if not self.lock.acquire(blocking=False):
            return None
        try:
            return States.now()
        finally:
            self.lock.release()

    def callers_have_moved_from(self, before: States) -> bool:
        now = self.callers_states()
        return now is not None and now.differ_from(before)


turns = Turns()
if hasattr(os, "register_at_fork"):  # Another thread's turn would never end in the child.
    os.register_at_fork(after_in_child=lambda: Turns.__init__(turns))


class GlobalDraws:
    """Whether an env draws from the global generators. If so, each episode's seed must seed them too.

    Seeding costs as much as a short episode and keeps other threads waiting, so other envs are spared it.

    Attributes:
        seen: None until an episode has been played.
    """

    def __init__(self) -> None:
        self.seen: bool | None = None

    def repeatably[Result](self, play: Play[Result], jobs: Sequence[int]) -> list[Result]:
        """Call `play(jobs, seed)`, which must call `seed`, if it is given one, before each episode."""
        if self.seen is None:
            return self.seeded(play, jobs[:1]) + (self.repeatably(play, jobs[1:]) if len(jobs) > 1 else [])
        before = None if self.seen else turns.callers_states()
        if before is None:
            return self.seeded(play, jobs)
        results = play(jobs, None)
        if not turns.callers_have_moved_from(before):
            return results
        results = self.seeded(play, jobs)  # A rare draw, or else another thread's.
        if self.seen:
            with turns.lock:
                before.restore()
        return results

    def seeded[Result](self, play: Play[Result], jobs: Sequence[int], may_clear: bool = True) -> list[Result]:
        """Without `may_clear`, seeing no draw proves nothing: the episodes were not whole."""
        seeded: list[States] = []
        before = self.seen

        def seed(episode_seed: int) -> None:
            self.seen = self.seen or any(each.have_moved() for each in seeded)
            seed_all(episode_seed)
            seeded[:] = [] if self.seen else [States.now()]

        with turns.take():
            results = play(jobs, seed)
            self.seen = self.seen or any(each.have_moved() for each in seeded) or (False if may_clear else before)
        return results
