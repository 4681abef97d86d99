"""What the single env, the vector env, the PettingZoo env and a trainer need to know of a game."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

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


class Scenes(NamedTuple):
    """Episodes in the map's own rows and columns, whatever the rules' batch looks like."""

    ground: np.ndarray  # uint8 [lane, row, column]: each cell's kind, with floor (0) under the agents
    positions: np.ndarray  # [agent, lane]: row * columns + column, or -1 for an agent that has left
    headings: np.ndarray  # [agent, lane]: north first, clockwise; 0 where agents have none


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
    kinds: ClassVar[int]  # of ground
    glyphs: ClassVar[str]  # each kind of ground as text, then an agent with each heading
    planes: ClassVar[tuple[str, ...]]  # the same but for floor; a grid observation adds one for each agent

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

    @abstractmethod
    def scenes(self, batch: Any, lanes: slice) -> Scenes:
        """These episodes as they look from outside."""

    @abstractmethod
    def target(self, batch: Any, lane: int) -> int:
        """The tally at which an episode ends."""

    def departed(self, batch: Any, lane: int) -> list[bool]:
        """Whether each agent has left an episode."""
        return [False] * self.agents

    def grids(self, batch: Any) -> np.ndarray:
        """uint8 `[lane, plane, row, column]`: 1 where the plane's thing is."""
        ground, positions, headings = self.scenes(batch, slice(None))
        lanes, kinds = len(ground), np.arange(1, self.kinds, dtype=np.uint8)
        grids = np.zeros((lanes, len(self.planes) + self.agents, ground[0].size), np.uint8)
        np.equal(ground.reshape(lanes, 1, -1), kinds[:, None], out=grids[:, : len(kinds)].view(bool))
        agent, lane = np.nonzero(positions >= 0)
        cell = positions[agent, lane]
        grids[lane, len(kinds) + headings[agent, lane], cell] = grids[
            lane, len(self.planes) + agent, cell
        ] = 1
        return grids.reshape(lanes, -1, *self.shape)

    def snapshot(self, batch: Any, lane: int) -> tuple[np.ndarray, np.ndarray]:
        """For each cell of one episode, its index in `glyphs`, and the agent on it (0 if there is none)."""
        ground, positions, headings = self.scenes(batch, slice(lane, lane + 1))
        glyphs, agents = ground.ravel(), np.zeros(ground.size, np.int64)
        (inside,) = np.nonzero(positions[:, 0] >= 0)
        glyphs[positions[inside, 0]] = self.kinds + headings[inside, 0]
        agents[positions[inside, 0]] = inside
        return glyphs, agents
