"""What the loop of gnp-plus asks of each part that proposes graphs."""

import functools
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.plus.archive import Archive, Entry
from gnp_agent.algorithms.plus.graphs import Blueprint
from gnp_agent.algorithms.plus.settings import PlusSettings

LATE = 1200  # episodes: the delay of a proposer that is seldom the quickest


class Proposer(ABC):
    """Searches in its own way, and offers its graphs to the archive.

    Args:
        arena: Plays its episodes.
        archive: Races its graphs, and holds the champion, which it may build on.
        settings: Those of the run.
        rng: The run's generator, which must be its only source of randomness.
    """

    name: ClassVar[str]
    # A dataclass of all that changes between turns, which checkpoints hold. It may contain arrays.
    state: Any = None
    # It gets a first turn once the others have spent this many episodes with no gain.
    delay: int = 0

    def __init__(
        self, arena: Arena, archive: Archive, settings: PlusSettings, rng: np.random.Generator
    ) -> None:
        self.arena, self.archive, self.settings, self.rng = arena, archive, settings, rng
        self.interface = arena.interface

    @property
    def ready(self) -> bool:
        """Whether it has anything to try."""
        return True

    @property
    @abstractmethod
    def least_cost(self) -> int:
        """The episodes that its next turn needs."""

    @property
    def left(self) -> int:
        """How many of its episodes the budget still has."""
        return self.archive.left

    @property
    def weariness(self) -> float:
        """What each of its episodes counts for in the schedule. This grows as it runs out of ideas."""
        return 1.0

    @property
    def stepped(self) -> int:
        """The steps that it has played in `env`, which cost far more than those of a compiled rollout."""
        return 0

    @abstractmethod
    def turn(self) -> None:
        """Play at least one episode, and no more than are `left`."""

    def check_state(self) -> None:  # noqa: B027
        """Raise ValueError if the state, just read from a checkpoint, does not fit the env."""

    @functools.cached_property
    def env(self) -> Any:
        """For a proposer that steps the env itself, and then charges its episodes."""
        return self.arena.make_env()

    def close(self) -> None:
        if "env" in vars(self):
            self.env.close()

    @property
    def revises(self) -> bool:
        """Whether its next graph is a revision of the champion, made with more knowledge."""
        return self.archive.state.champion.source == self.name

    def propose(self, blueprint: Blueprint) -> Entry:
        """Offer a graph. The entry has its returns in the episodes of the race."""
        return self.archive.offer(self.archive.entry(blueprint, self.name), revises=self.revises)
