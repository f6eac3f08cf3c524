"""The seeds of training episodes, which lie apart from those that policies are scored on."""

import hashlib
from dataclasses import dataclass

import numpy as np

MAX_EPISODES = 10**7
"""The most episodes that one call plays."""

SEED_RANGES = (range(2**31, 2**31 + 2**61), range(2**31, 2**32 - MAX_EPISODES), range(2**30, 2**31 - MAX_EPISODES))
"""Where a call's first seed may lie, for envs that take 64 bits, 32, and 32 with a sign."""


@dataclass(frozen=True)
class Seeds:
    """A run's training seeds: consecutive ones, from a random point of a range."""

    offset: int
    span: int
    first: int = SEED_RANGES[0].start

    @classmethod
    def drawn(cls, entropy: np.random.SeedSequence, within: range) -> Seeds:
        return cls(int(entropy.generate_state(1, np.uint64)[0]) % len(within), len(within), within.start)

    def within(self, allowed: range) -> Seeds:
        """These, or if another env cannot take them, their like in its narrower range."""
        if self.first + self.span <= allowed.stop:
            return self
        return Seeds(self.offset % len(allowed), len(allowed), allowed.start)

    def __getitem__(self, used: int) -> int:
        return self.first + (self.offset + used) % self.span


def episode_entropy(seed: int, agent: str) -> np.random.SeedSequence:
    """Settings play no part, so that two variants of an agent can be compared on the same episodes."""
    return np.random.SeedSequence([seed, int.from_bytes(hashlib.sha256(agent.encode()).digest())])
