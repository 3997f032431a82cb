"""An agent's randomness: unpredictable from outside, and the same on every replay.

Each event and calling module has a stream of its own. A library that draws extra values on first
use in a process therefore changes nobody else's, and there is no state to carry in a snapshot.
"""

import hashlib
import random
from collections import Counter


class Entropy:
    def __init__(self, seed: str) -> None:
        self.seed = seed
        self.seeded: random.Random | None = None
        """Set once the agent calls `random.seed` itself, and used from then on."""
        self._event = 0
        self._generators: dict[str, random.Random] = {}
        self._draws: Counter[str] = Counter()

    def move_to(self, event: int) -> None:
        self._event = event
        self._generators.clear()
        self._draws.clear()

    def derive(self, purpose: str, size: int = 32) -> bytes:
        return hashlib.shake_256(f"{self.seed} {self._event} {purpose}".encode()).digest(size)

    def urandom(self, module: str, size: int) -> bytes:
        self._draws[module] += 1
        return self.derive(f"urandom {module} {self._draws[module]}", size)

    def generator(self, module: str) -> random.Random:
        if self.seeded:
            return self.seeded
        if module not in self._generators:
            self._generators[module] = random.Random(self.derive(f"random {module}"))
        return self._generators[module]
