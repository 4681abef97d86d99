"""Imitates a teacher on the situations that the graphs themselves reach, as in DAgger."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.plus.archive import Archive
from gnp_agent.algorithms.plus.graphs import Blueprint
from gnp_agent.algorithms.plus.induction import Induction, blueprint_of
from gnp_agent.algorithms.plus.proposer import Proposer
from gnp_agent.algorithms.plus.scale import weighable
from gnp_agent.algorithms.plus.settings import PlusSettings
from gnp_agent.algorithms.plus.teacher.lessons import Lessons, play_lesson
from gnp_agent.algorithms.plus.teacher.regression import Regression
from gnp_agent.algorithms.plus.weights.coordinates import readable
from gnp_agent.policies.graph.policy import Graph, GraphPolicy
from gnp_agent.support.checks import require

FIRST_STEPS, MOST_STEPS = 1000, 8000  # of a round; they double
MOST_LESSONS, MOST_CELLS = 20_000, 2_000_000
BREADTH = 2
FADING = 0.7  # what is left of a lesson's weight after each round
# The price of a tree's leaf in each round, as a share of the disagreement of the best single action.
LEAF_PRICES = (3e-3, 1e-3, 2e-3, 1e-4)
MOST_IDLE_ROUNDS = 6  # with no better or smaller champion


@dataclass
class ImitatorState:
    lessons: Lessons
    student: Graph | None = None
    rounds: int = 0
    idle_rounds: int = 0


class Imitator(Proposer):
    name = "teacher"
    state: ImitatorState

    def __init__(
        self, arena: Arena, archive: Archive, settings: PlusSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(arena, archive, settings, rng)
        self.state = ImitatorState(Lessons.empty(self.interface))
        self.teacher: Any = None

    @property
    def ready(self) -> bool:
        return self.teacher is not None and self.state.idle_rounds < MOST_IDLE_ROUNDS

    @property
    def least_cost(self) -> int:
        return 1 + self.archive.least_cost

    @property
    def revises(self) -> bool:
        """Each round tries another size."""
        return False

    def check_state(self) -> None:
        lessons, like = self.state.lessons, Lessons.empty(self.interface)
        shapes = [(len(lessons.inputs), *array.shape[1:]) for array in like]
        require([array.shape for array in lessons] == shapes, "its teacher's lessons do not fit the env")

    def turn(self) -> None:
        state, arena, archive, new = self.state, self.arena, self.archive, list[Lessons]()
        student = GraphPolicy(arena.reader, state.student) if state.student else None
        end = arena.steps + min(FIRST_STEPS * 2**state.rounds, MOST_STEPS)
        while not new or (arena.steps < end and archive.left > archive.least_cost):
            new.append(play_lesson(arena, self.env, int(arena.draw(1, self.rng)[0]), self.teacher, student))
        faded = state.lessons._replace(weights=FADING * state.lessons.weights)
        state.lessons = faded.merged(*new, most=min(MOST_LESSONS, MOST_CELLS // faded.inputs.shape[1]))
        before = archive.progress
        entries = [
            self.propose(each)
            for each in self._imitations()
            if archive.left >= archive.least_cost or not state.rounds
        ]
        if entries:
            state.student = max(
                entries, key=lambda entry: archive.lead(entry.returns, entries[0].returns).mean
            ).graph
        state.rounds += 1
        state.idle_rounds = (state.idle_rounds + 1) * (archive.progress == before)

    def _imitations(self) -> list[Blueprint]:
        """A tree of fixed actions; and, where readings are amounts, one of computed actions."""
        interface, lessons, rounds = self.interface, self.state.lessons, self.state.rounds
        weights = lessons.weights / lessons.weights.sum()
        regrets = lessons.chances.max(axis=1, keepdims=True) - lessons.chances
        price = LEAF_PRICES[rounds % len(LEAF_PRICES)] * (weights @ regrets).min()
        tree = Induction(interface, lessons.inputs, weights, regrets, price, self.rng).tree(BREADTH)
        if not weighable(interface).any():
            return [blueprint_of(tree, interface)]
        regression = Regression(interface, lessons)
        fitted = regression.blueprint(depth=rounds % 3).policy(self.arena.reader)
        return [readable(fitted, regression.scale), blueprint_of(tree, interface)]
