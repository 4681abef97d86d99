"""The loop of gnp-plus: it shares the budget among proposers, and stops when none of them gains."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gnp_agent.algorithms.arena import Arena, Limits
from gnp_agent.algorithms.base import Algorithm
from gnp_agent.algorithms.plus.archive import Archive
from gnp_agent.algorithms.plus.graphs import Blueprint, fixed_action
from gnp_agent.algorithms.plus.mutation.proposer import Mutator
from gnp_agent.algorithms.plus.mutation.version_1 import graphs_of_version_1
from gnp_agent.algorithms.plus.proposer import LATE, Proposer
from gnp_agent.algorithms.plus.saving import packed, unpacked
from gnp_agent.algorithms.plus.settings import PlusSettings
from gnp_agent.algorithms.plus.table.proposer import Planner
from gnp_agent.algorithms.plus.teacher.proposer import Imitator
from gnp_agent.algorithms.plus.weights.explorer import Explorer
from gnp_agent.algorithms.plus.weights.pruner import Pruner
from gnp_agent.algorithms.state import Arrays
from gnp_agent.policies.graph.policy import Graph, GraphPolicy
from gnp_agent.support.checks import require

UNPROVEN = 2.0  # what an episode with no gain counts for, from a proposer that has never gained
# Outside compiled games a step costs a hundred times as much, so steps set the limits there.
MOST_STEPS, PATIENT_STEPS, PATIENT_EPISODES = 3_000_000, 1_500_000, 150_000
PATIENT_POPULATIONS = 10
STEPS_PER_EPISODE = 20  # in a compiled game, this many of a proposer's own steps count as one more episode
EXACT_PATIENCE = 0.1  # of the usual, once only a smaller graph is left to find


@dataclass
class Schedule:
    debts: dict[str, float]  # each proposer's weighted episodes since its last gain. The least goes next
    gainers: list[str] = field(default_factory=list)
    # The arena's counts when the champion last gained, or became the smallest since that.
    improved_episodes: int = 0
    improved_steps: int = 0
    given: Graph | None = None  # from outside the search, to be raced first


class Plus(Algorithm):
    """Races the graphs of several proposers, and gives most episodes to those that have lately gained."""

    name = "gnp-plus"
    Settings = PlusSettings
    ceiling = Limits(evaluations=300_000)

    def __init__(self, arena: Arena, settings: PlusSettings, rng: np.random.Generator) -> None:
        super().__init__(arena, settings, rng)
        idle = Blueprint([fixed_action(arena.interface, arena.interface.actions.idle)], [[0]])
        self.archive = Archive(arena, rng, idle, settings.judgment_cap)
        parts = (arena, self.archive, settings, rng)
        self.imitator, self.planner = Imitator(*parts), Planner(*parts)
        self.explorer, self.pruner, self.mutator = Explorer(*parts), Pruner(*parts), Mutator(*parts)
        self.proposers: list[Proposer] = [
            self.imitator,
            self.planner,
            self.explorer,
            self.pruner,
            self.mutator,
        ]
        self.schedule = Schedule({proposer.name: proposer.delay for proposer in self.proposers})

    def start_from(self, policy: Any) -> None:
        """A graph on the same judgments goes on as it is. Any other policy is imitated."""
        questions = [
            [(each.name, each.outcomes) for each in owner.interface.judgments]
            for owner in (policy, self.arena)
        ]
        if isinstance(policy, GraphPolicy) and questions[0] == questions[1]:
            self._give(policy)
        else:
            self.learn_from(policy)

    def learn_from(self, teacher: Any) -> None:
        self.imitator.teacher = teacher
        self._build_first()

    def _give(self, policy: GraphPolicy) -> None:
        self.schedule.given = Blueprint.of(policy).simplified().policy(self.arena.reader).parameters
        self._build_first()

    def _build_first(self) -> None:
        """With a policy to build on, the searches from scratch wait."""
        building = (self.imitator, self.pruner, self.mutator)
        for proposer in self.proposers:
            self.schedule.debts[proposer.name] = (
                proposer.delay / 2 if proposer in building else LATE + proposer.delay
            )

    @property
    def generation_cost(self) -> int:
        return min(proposer.least_cost for proposer in self._ready())

    def _ready(self) -> list[Proposer]:
        """Pruning waits for as long as the attempt that made the champion goes on improving it."""
        waiting = self.pruner if self.explorer.revises else None
        return [each for each in self.proposers if each.ready and each is not waiting]

    def generation(self) -> dict[str, float]:
        arena, archive, schedule = self.arena, self.archive.state, self.schedule
        before = self.archive.progress
        if schedule.given:
            self.archive.offer(
                self.archive.entry(Blueprint.of(GraphPolicy(arena.reader, schedule.given)), "given")
            )
            schedule.given = None
        else:
            self._give_turn(self._next_proposer())
        if self.archive.progress != before:
            schedule.improved_episodes, schedule.improved_steps = arena.spent, arena.steps
        self.stop_reason = self._reason_to_stop()
        return (
            {"best_return": float(archive.champion.returns.mean())} if len(archive.champion.returns) else {}
        )

    def _next_proposer(self) -> Proposer:
        """The one with the least debt, of those that the budget still allows."""
        ready = self._ready()
        affordable = [each for each in ready if each.least_cost <= each.left] or [
            min(ready, key=lambda each: each.least_cost)
        ]
        return min(affordable, key=lambda proposer: self.schedule.debts[proposer.name])

    def _give_turn(self, proposer: Proposer) -> None:
        archive, schedule, name = self.archive.state, self.schedule, proposer.name
        arena, gains = self.arena, archive.gains
        spent, steps, stepped = arena.spent, arena.steps, proposer.stepped
        proposer.turn()
        if archive.gains > max(1, gains):  # any first graph is a gain
            schedule.debts[name], schedule.gainers = 0, sorted({*schedule.gainers, name})
        else:
            weight = proposer.weariness * (1 if name in schedule.gainers else UNPROVEN)
            if arena.deterministic:
                used = arena.spent - spent + (proposer.stepped - stepped) / STEPS_PER_EPISODE
            else:  # steps are the cost, so they count as episodes of the usual length
                used = (arena.steps - steps) * arena.spent / arena.steps
            schedule.debts[name] += weight * used

    def _reason_to_stop(self) -> str | None:
        """A run has stopped gaining when it has spent as much since it last improved as before that."""
        arena, schedule = self.arena, self.schedule
        if arena.limited:
            return None
        if arena.steps >= MOST_STEPS and not arena.deterministic:
            return f"it had reached its ceiling of {MOST_STEPS:,} steps"
        episodes, steps = arena.spent - schedule.improved_episodes, arena.steps - schedule.improved_steps
        if arena.deterministic:
            waited = episodes / max(schedule.improved_episodes, PATIENT_POPULATIONS * self.mutator.patience)
        else:
            waited = max(
                episodes / max(schedule.improved_episodes, PATIENT_EPISODES),
                steps / max(schedule.improved_steps, PATIENT_STEPS),
            )
        solved = self.planner.state.exact or (self.archive.seems_perfect and not arena.deterministic)
        return "it had stopped gaining" if waited > (EXACT_PATIENCE if solved else 1) else None

    def best(self) -> GraphPolicy:
        return self.archive.policy(self.archive.state.champion)

    def front(self) -> list[GraphPolicy]:
        return [self.archive.policy(entry) for entry in self.archive.front()]

    def snapshot(self) -> Arrays:
        states = {"archive": self.archive.state, "schedule": self.schedule}
        return {
            name: packed(state)
            for name, state in (states | {each.name: each.state for each in self.proposers}).items()
        }

    def restore(self, arrays: Arrays, version: int) -> None:
        if version == 1:
            champion, population = graphs_of_version_1(arrays, self.arena.reader, self.settings)
            self._give(champion)
            self.mutator.state.immigrants = [policy.parameters for policy in reversed(population)]
            return
        require(arrays.keys() == self.snapshot().keys(), f"it does not hold the state of {self.name}")
        self.archive.restore(unpacked(arrays["archive"], type(self.archive.state)))
        self.schedule = unpacked(arrays["schedule"], Schedule)
        require(
            self.schedule.debts.keys() == {each.name for each in self.proposers}, "it has other proposers"
        )
        for proposer in self.proposers:
            proposer.state = unpacked(arrays[proposer.name], type(proposer.state))
            proposer.check_state()

    def close(self) -> None:
        for proposer in self.proposers:
            proposer.close()
