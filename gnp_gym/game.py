"""What the single env, the vector env, the PettingZoo env and a trainer need to know of a game."""

import hashlib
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


def fingerprint(*parts: Any) -> str:
    """A hash of these arrays and numbers, the same on every machine."""
    digest = hashlib.sha256()
    for part in map(np.asarray, parts):
        digest.update(repr(part.shape).encode() + part.astype(part.dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()[:16]


class Game(ABC):
    """An env's checked options and its rules. It holds no episode: those live in batches.

    `rules` has the kernels `start`, `observe` and `step`. A batch has `boards[lane, cell]` and
    `pieces[row, lane]`, and those two are an episode's whole state. Within an episode, the board
    follows from the pieces.
    """

    rules: ClassVar[ModuleType]
    judgments: ClassVar[Mapping[str, tuple[str, ...]]]  # what one agent observes, and each value's name
    actions: ClassVar[tuple[str, ...]]
    tally: ClassVar[str]  # the name of the TALLY row in an env's info
    planes: ClassVar[tuple[str, ...]]  # a grid observation's first planes; one for each agent follows

    agents: int
    layouts: Any  # the rules' `Layouts`
    # Keys 0 to n - 1 are all the episodes that there are; None where they are too many to list.
    distinct_episodes: int | None
    shape: tuple[int, ...]  # the map's rows and columns
    fingerprint: str  # of all that settles the episodes
    _portable: dict[str, Any]

    @abstractmethod
    def allocate(self, lanes: int) -> Any:
        """A batch of the rules' `Batch` type, with no episode started."""

    def started(self, keys: np.ndarray) -> Any:
        """A batch with these episodes at their first step."""
        batch = self.allocate(len(keys))
        self.rules.start(batch, self.layouts, np.arange(len(keys)), np.ascontiguousarray(keys, np.uint64))
        return batch

    @abstractmethod
    def chosen_key(self, options: Mapping[str, Any], drawn: int) -> int:
        """The episode that these options of `reset` ask for, or else the one drawn."""

    def portable_options(self) -> dict[str, Any]:
        """Options for `gymnasium.make` that hold the text of each file that this game was read from."""
        return dict(self._portable)
