"""What the single env, the vector env, the PettingZoo env and a trainer need to know of a game."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

# The row of `pieces` that counts what the team has achieved: tiles dropped, or agents arrived.
TALLY = 0


def episode_key(generator: np.random.Generator) -> int:
    """The next episode of an env with this generator. A key settles all that is random in an episode."""
    return generator.bit_generator.random_raw()


class Game(ABC):
    """An env's checked options and its rules. It holds no episode: those live in batches.

    `rules` has the kernels `start`, `observe` and `step`. A batch has `boards[lane, cell]` and
    `pieces[row, lane]`, and those two are an episode's whole state. Within an episode, the board
    follows from the pieces.
    """

    rules: ClassVar[ModuleType]
    judgments: ClassVar[Mapping[str, tuple[str, ...]]]  # what one agent observes, and each value's name
    actions: ClassVar[tuple[str, ...]]

    agents: int
    layouts: Any  # the rules' `Layouts`
    # Keys 0 to n - 1 are all the episodes that there are; None where they are too many to list.
    distinct_episodes: int | None

    @abstractmethod
    def allocate(self, lanes: int) -> Any:
        """A batch of the rules' `Batch` type, with no episode started."""

    def started(self, keys: np.ndarray) -> Any:
        """A batch with these episodes at their first step."""
        batch = self.allocate(len(keys))
        self.rules.start(batch, self.layouts, np.arange(len(keys)), np.ascontiguousarray(keys, np.uint64))
        return batch
