"""Proposes new graphs with weights, each tuned from scratch or grown from the champion."""

from typing import NamedTuple

import numpy as np

from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.plus.archive import Archive
from gnp_agent.algorithms.plus.graphs import Blueprint, role_count
from gnp_agent.algorithms.plus.proposer import LATE
from gnp_agent.algorithms.plus.scale import weighable
from gnp_agent.algorithms.plus.settings import PlusSettings
from gnp_agent.algorithms.plus.weights import shapes
from gnp_agent.algorithms.plus.weights.coordinates import Coordinates
from gnp_agent.algorithms.plus.weights.tuner import MOST_EPISODES, MOST_NUMBERS, Tuner
from gnp_agent.algorithms.plus.weights.tuning import (
    GROUPS,
    Tuning,
    pair_count,
)
from gnp_agent.policies.graph.kinds import ComputedAction

# Doubling a large action is costly, so it first gets an attempt with no doubling for each few of its weights.
NUMBERS_PER_RETRY = 3
SCALE_RATE, DOUBLED_SCALE_RATE = 0.35, 0.1  # a judgment's threshold must not drift


class Move(NamedTuple):
    """How an attempt begins."""

    step_size: float  # before it is divided by the root of the number of readings
    from_champion: bool = False  # otherwise from one computed action with no weight
    doubles: bool = False  # with two actions behind a judgment in place of one; in a team, first with roles
    constants: bool = False  # without any, a policy suits the many tasks whose goal reads as zero
    decorrelates: bool = False  # this suits a delicate balance, but slows other tasks
    refines: bool = False  # its step size adapts, which suits actions that must be precise
    restless: bool = False  # it ranks by the pay beyond that of standing still, which is hard to improve on


MOVES = (
    Move(1.0),
    Move(1.7, doubles=True, decorrelates=True),
    Move(1.7, doubles=True, decorrelates=True),  # a split takes a random reading, so it gets two tries
    Move(1.0, from_champion=True, doubles=True, refines=True),
    Move(1.7, from_champion=True, doubles=True, constants=True, decorrelates=True),
    Move(0.6, from_champion=True, doubles=True, constants=True, refines=True),
    Move(0.5, constants=True, restless=True),
    Move(1.0, decorrelates=True, refines=True),
)


class Explorer(Tuner):
    """Tries new graphs, by each of the `MOVES` in rotation."""

    name = "weights"

    def __init__(
        self, arena: Arena, archive: Archive, settings: PlusSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(arena, archive, settings, rng)
        self._linear = shapes.linear(self.interface)
        self._numbers = int(shapes.all_numbers(self._linear.policy(arena.reader), constants=False).sum())
        # A single agent's whole readings suit a table better.
        self.delay = 0 if self.interface.continuous.any() or self.interface.agents > 1 else LATE

    @property
    def ready(self) -> bool:
        return self.settings.weights and 0 < self._numbers <= MOST_NUMBERS

    @property
    def _episodes(self) -> int:
        return min(MOST_EPISODES, 1 + self.state.attempts // len(MOVES))

    @property
    def first_cost(self) -> int:
        numbers = 2 * MOST_NUMBERS if self.state.attempts else self._numbers
        return (2 * pair_count(numbers) + GROUPS) * self._episodes

    def attempt(self) -> Tuning:
        scale, champion, attempts = self.state.scale, self.champion, self.state.attempts
        moves = [move for move in MOVES if not move.doubles or attempts >= self._numbers // NUMBERS_PER_RETRY]
        move = moves[attempts % len(moves)]
        grows = move.from_champion and any(isinstance(node, ComputedAction) for node in champion.node_list)
        blueprint = Blueprint.of(champion) if grows else self._linear
        if move.doubles:
            if role_count(self.interface) > 1 and len(set(blueprint.starts)) == 1:
                blueprint = shapes.with_roles(blueprint, role_count(self.interface))
            else:
                blueprint = shapes.split(blueprint, self.interface, scale, self.rng)
        policy = blueprint.policy(self.arena.reader)
        free = shapes.all_numbers(policy, constants=move.constants)
        if free.sum() > 2 * MOST_NUMBERS:
            free = shapes.all_numbers(policy := self._linear.policy(self.arena.reader), constants=True)
        mean = Coordinates(policy, free).vector(scale)
        return Tuning(
            policy.parameters,
            free,
            scale,
            DOUBLED_SCALE_RATE if move.doubles else SCALE_RATE,
            mean,
            mean,
            move.step_size / np.sqrt(weighable(self.interface).sum()),
            pair_count(len(mean)),
            self._episodes,
            step_price=move.restless * max(0.0, self.archive.state.champion.pay),
            decorrelates=move.decorrelates,
            refines=move.refines,
        )
