"""Proposes the champion with better weights, or fewer."""

import numpy as np

from gnp_agent.algorithms.plus.archive import Archive
from gnp_agent.algorithms.plus.proposer import LATE
from gnp_agent.algorithms.plus.scale import Scale
from gnp_agent.algorithms.plus.weights import shapes
from gnp_agent.algorithms.plus.weights.coordinates import Coordinates
from gnp_agent.algorithms.plus.weights.explorer import Explorer
from gnp_agent.algorithms.plus.weights.tuner import MOST_EPISODES, MOST_NUMBERS, Tuner
from gnp_agent.algorithms.plus.weights.tuning import (
    GROUPS,
    USUAL_HORIZON,
    Tuning,
    pair_count,
    play,
)

FEW_NUMBERS = 10
REFINING_STEP = 0.1  # the first step size, as a share of the champion's typical weight
CYCLE = 6  # attempts. Each cycle gives a candidate one more episode
SCALE_EPISODES = 4
PRUNING_FACTOR = 3  # times the episodes of tuning, since a weight that is dropped stays so for long
RECOVERY = 2.0  # a loss of this many times the archive's price is allowed, since tuning wins some back


class Pruner(Tuner):
    """Refines the champion's weights.

    Every other attempt first drops some weights, and every sixth may bring any of them back.
    """

    name, delay = "pruning", LATE

    @property
    def ready(self) -> bool:
        return self.settings.weights and (
            self.state.tuning is not None or 1 < self._numbers <= 2 * MOST_NUMBERS
        )

    @property
    def weariness(self) -> float:
        archive, weariness = self.archive.state, super().weariness
        if archive.gains > 1 and archive.milestone.source in (Explorer.name, self.name):
            # With many weights, refining those that gained is worth more than beginning again.
            return weariness * FEW_NUMBERS / np.clip(archive.champion.size, FEW_NUMBERS, 3 * FEW_NUMBERS)
        return weariness

    @property
    def _numbers(self) -> int:
        return 0 if self.champion.genes.sums is None else int(self._free.sum())

    @property
    def _free(self) -> np.ndarray:
        policy = self.champion
        assert policy.genes.sums is not None
        return (policy.genes.sums[0] != 0) | (
            self.state.attempts % CYCLE == 0 and shapes.all_numbers(policy, constants=True)
        )

    @property
    def _episodes(self) -> int:
        return min(MOST_EPISODES, 1 + self.state.attempts // CYCLE)

    @property
    def first_cost(self) -> int:
        candidates = 2 * pair_count(self._numbers) + GROUPS + 2 * PRUNING_FACTOR * (self._numbers + 1)
        return SCALE_EPISODES + candidates * self._episodes + self.archive.least_cost

    def turn(self) -> None:
        tuning, champion = self.state.tuning, self.archive.state.champion
        if tuning and champion.source != self.name and champion.graph != tuning.graph:
            self.state.tuning, self.state.attempts = None, 0  # another proposer has a new champion
            if not (self.ready and self.least_cost <= self.archive.left):
                self.state.tuning = tuning
        super().turn()

    def attempt(self) -> Tuning:
        arena, policy, episodes = self.arena, self.champion, self._episodes
        entry = self.archive.state.champion
        assert policy.genes.sums is not None
        coordinates = Coordinates(policy, self._free)
        horizon = min(arena.step_limit, 2 * round(entry.length), USUAL_HORIZON * (1 + self.state.attempts))
        trials = play(arena, coordinates, policy.genes.sums, arena.draw(SCALE_EPISODES, self.rng), horizon)
        scale = self.state.scale.updated(trials.readings, 1.0)
        vector = coordinates.vector(scale)
        if self.state.attempts % 2 and len(vector) > 2:
            kept = _numbers_to_keep(
                self.archive, coordinates, scale, PRUNING_FACTOR * episodes, horizon, self.rng
            )
            coordinates, vector = Coordinates(policy, coordinates.table(kept) != 0), vector[kept]
            self.propose(coordinates.blueprint(vector, scale))
        step_size = REFINING_STEP * (float(np.sqrt(np.mean(vector**2))) or 1.0)
        return Tuning(
            policy.parameters,
            coordinates.free,
            scale,
            0.0,
            vector,
            vector,
            step_size,
            pair_count(len(vector)),
            episodes,
            horizon,
            refines=True,
        )


def _numbers_to_keep(
    archive: Archive,
    coordinates: Coordinates,
    scale: Scale,
    episodes: int,
    horizon: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """bool `[number]`. Numbers are ranked by what zeroing each loses, and at least the least is dropped."""
    arena, vector = archive.arena, coordinates.vector(scale)

    def losses(dropped: np.ndarray) -> np.ndarray:
        kept = np.vstack([np.ones(len(vector), bool), ~dropped])
        sums = coordinates.sums(vector * kept, scale) * coordinates.table(kept)
        returns = play(arena, coordinates, sums, arena.draw(episodes, rng), horizon).returns.mean(axis=1)
        return returns[0] - returns[1:]

    def ranks(values: np.ndarray) -> np.ndarray:
        return (values[:, None] > values).sum(axis=1)

    # A few episodes rank the numbers only roughly, so their sizes count too.
    importance = (
        ranks(np.maximum(losses(np.eye(len(vector), dtype=bool)), 0)) + ranks(coordinates.shares(vector)) / 2
    )
    places, counts = importance.argsort(kind="stable").argsort(), np.arange(1, len(vector) // 2 + 1)
    size = archive.state.champion.size
    prices = np.array([archive.price(size, max(1, size - count)) for count in counts.tolist()])
    # The largest count that looks affordable is often luck, so this takes how many counts look so.
    affordable = np.count_nonzero(losses(places < counts[:, None]) <= RECOVERY * prices)
    return places >= max(1, affordable)
