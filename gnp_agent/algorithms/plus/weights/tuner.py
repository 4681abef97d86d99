"""What the two proposers of weights share: attempts that tune, offer, and end when they stall."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.plus.archive import Archive
from gnp_agent.algorithms.plus.proposer import Proposer
from gnp_agent.algorithms.plus.scale import Scale
from gnp_agent.algorithms.plus.settings import PlusSettings
from gnp_agent.algorithms.plus.weights.coordinates import Coordinates
from gnp_agent.algorithms.plus.weights.tuning import (
    GROUPS,
    Tuning,
    run_generation,
)
from gnp_agent.policies.graph.policy import GraphPolicy
from gnp_agent.support.checks import require

MOST_NUMBERS = 400  # of one computed action. A graph may have twice as many
MOST_EPISODES = 8  # for each candidate
ATTEMPTS_PER_WEARINESS = 6
OFFER_GAP = 3.0  # it tunes for this many times the steps of its last offer
# An attempt ends after this many generations with no gain: a few, more for each pair of numbers, and
# more for each generation that it took to get there.
PATIENCE, PATIENCE_PER_PAIR, PATIENCE_PER_GENERATION = 3, 0.04, 0.4
# Generations differ a hundredfold in their cost, so the steps with no gain are bounded too.
LEAST_PATIENT_STEPS, MOST_PATIENT_STEPS = 2000, 200_000
REFINING_PATIENCE = 2  # times the usual, since the gains of refining are slow
LEAST_GAIN = 0.02  # of the return


@dataclass
class TunerState:
    scale: Scale
    tuning: Tuning | None = None
    attempts: int = 0


class Tuner(Proposer):
    """Tunes weights until that stalls, and then begins another attempt."""

    state: TunerState

    def __init__(
        self, arena: Arena, archive: Archive, settings: PlusSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(arena, archive, settings, rng)
        self.state = TunerState(Scale.of(self.interface))
        self._coordinates: Coordinates | None = None

    @property
    def champion(self) -> GraphPolicy:
        return self.archive.policy(self.archive.state.champion)

    @property
    def least_cost(self) -> int:
        return (self.state.tuning.cost if self.state.tuning else self.first_cost) + self.archive.least_cost

    @property
    def weariness(self) -> float:
        return 1 + self.state.attempts / ATTEMPTS_PER_WEARINESS

    @property
    def revises(self) -> bool:
        tuning = self.state.tuning
        return tuning is not None and tuning.revised == self.archive.state.champion.graph

    @property
    @abstractmethod
    def first_cost(self) -> int:
        """The most episodes that the next attempt takes to begin, and for its first generation."""

    @abstractmethod
    def attempt(self) -> Tuning:
        """The next run of the evolution strategy."""

    def check_state(self) -> None:
        readings, tuning = (len(self.interface.judgments),), self.state.tuning
        scales = [self.state.scale, *([tuning.scale] if tuning else [])]
        sound = all(
            scale.mean.shape == readings
            and scale.covariance.shape == 2 * readings
            and (scale.deviation > 0).all()
            for scale in scales
        )
        if tuning:
            sums = GraphPolicy(self.arena.reader, tuning.graph).genes.sums
            sound &= sums is not None and sums.shape == (1, *tuning.free.shape) and tuning.free.dtype == bool
            sound &= tuning.mean.shape == tuning.average.shape == (tuning.free.sum(),)
            sound &= tuning.shape.shape == 2 * tuning.mean.shape
            sound &= min(tuning.episodes, tuning.horizon) > 0 and tuning.pairs >= GROUPS
        require(sound, "its weights do not fit the env")

    def turn(self) -> None:
        state = self.state
        if state.tuning is None:
            state.tuning = self.attempt()
            state.attempts += 1
        tuning = state.tuning
        if self._coordinates is None or self._coordinates.free is not tuning.free:
            self._coordinates = Coordinates(GraphPolicy(self.arena.reader, tuning.graph), tuning.free)
        run_generation(tuning, self._coordinates, self.arena, self.rng)
        if tuning.steps >= tuning.next_offer or self.archive.left < self.least_cost:
            before = self.arena.steps
            entry = self.propose(self._coordinates.blueprint(tuning.average, tuning.scale))
            if entry is self.archive.state.champion:
                tuning.revised = entry.graph
            tuning.next_offer = tuning.steps + int(OFFER_GAP * (self.arena.steps - before))
            if self._stalls(tuning, entry.returns - tuning.step_price * entry.length):
                state.scale, state.tuning = tuning.scale, None

    def _stalls(self, tuning: Tuning, returns: np.ndarray) -> bool:
        """Take in the returns of an attempt's latest offer."""
        lead = None if tuning.best is None else self.archive.lead(returns, tuning.best)
        if lead is None or lead.mean > 0:
            tuning.best = returns
        if lead is None or lead.mean > 0.5 * lead.error + LEAST_GAIN * abs(returns.mean()):
            tuning.improved, tuning.improved_steps = tuning.generation, tuning.steps
        patience = (
            PATIENCE + PATIENCE_PER_PAIR * len(tuning.mean) ** 2 + PATIENCE_PER_GENERATION * tuning.improved
        )
        steps, factor = tuning.steps - tuning.improved_steps, REFINING_PATIENCE if tuning.refines else 1
        if steps >= max(MOST_PATIENT_STEPS * factor, tuning.improved_steps):
            return True
        return tuning.generation - tuning.improved >= patience * factor and steps >= LEAST_PATIENT_STEPS
