"""Proposes the champion with better weights, or fewer."""

import numpy as np

from gnp_agent.algorithms.plus.archive import Archive
from gnp_agent.algorithms.plus.proposer import LATE
from gnp_agent.algorithms.plus.scale import Scale
from gnp_agent.algorithms.plus.weights import shapes
from gnp_agent.algorithms.plus.weights.coordinates import Coordinates
from gnp_agent.algorithms.plus.weights.tuner import MOST_EPISODES, MOST_NUMBERS, Tuner
from gnp_agent.algorithms.plus.weights.tuning import (
    GROUPS,
    USUAL_HORIZON,
    Tuning,
    pair_count,
    play,
)
from gnp_agent.policies.graph.kinds import ComputedAction

# With more weights, refining is worth more than beginning again. Its share grows between these counts.
FEW_NUMBERS, MANY_NUMBERS = 10, 30
REFINING_STEP = 0.1  # the first step size, as a share of the champion's typical weight
CYCLE = 6  # attempts. Each cycle gives a candidate one more episode
SCALE_EPISODES = 4
PRUNING_FACTOR = 3  # times the episodes of tuning, since a weight that is dropped stays so for long
LEAP = 1.5  # times the champion's largest number
MOST_LEAPS, FINALISTS, FINAL_EPISODES = 100, 4, 6  # each leap plays one episode, and the best play more
RECOVERY = 2.0  # a loss of this many times the archive's price is allowed, since tuning wins some back


class Pruner(Tuner):
    """Refines the champion's weights.

    Every other attempt first drops some weights. Every sixth first tries leaps, and may bring any back.
    """

    name, delay = "pruning", LATE

    @property
    def ready(self) -> bool:
        return self.settings.weights and (
            self.state.tuning is not None or 1 < self._numbers <= 2 * MOST_NUMBERS
        )

    @property
    def weariness(self) -> float:
        computed = (node for node in self.champion.node_list if isinstance(node, ComputedAction))
        numbers = sum(np.count_nonzero(node.numbers) for node in computed)
        return super().weariness * FEW_NUMBERS / np.clip(numbers, FEW_NUMBERS, MANY_NUMBERS)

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
        leaps = min(2 * self._numbers, MOST_LEAPS) + (FINALISTS + 1) * FINAL_EPISODES
        return SCALE_EPISODES + leaps + candidates * self._episodes + self.archive.least_cost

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
        revised = entry.graph
        if self.state.attempts % CYCLE == 0:
            vector = _after_a_leap(self.archive, coordinates, scale, self.rng)
        elif self.state.attempts % 2 and len(vector) > 2:
            kept = _numbers_to_keep(
                self.archive, coordinates, scale, PRUNING_FACTOR * episodes, horizon, self.rng
            )
            coordinates, vector = Coordinates(policy, coordinates.table(kept) != 0), vector[kept]
            revised = self.propose(coordinates.blueprint(vector, scale)).graph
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
            revised=revised,
        )


def _after_a_leap(
    archive: Archive, coordinates: Coordinates, scale: Scale, rng: np.random.Generator
) -> np.ndarray:
    """The champion's vector, with one number changed by much if that is clearly better.

    Small steps cannot show what an action is good for while it is hardly ever taken.
    """
    arena, vector = archive.arena, coordinates.vector(scale)
    horizon = min(arena.step_limit, 2 * round(archive.state.champion.length))

    def returns(vectors: np.ndarray, episodes: int) -> np.ndarray:
        sums = coordinates.sums(vectors, scale)
        return play(arena, coordinates, sums, arena.draw(episodes, rng), horizon).returns

    axes = np.vstack([np.eye(len(vector)), -np.eye(len(vector))])
    leaps = vector + LEAP * np.abs(vector).max() * rng.permutation(axes)[:MOST_LEAPS]
    finalists = leaps[np.argsort(-returns(leaps, 1)[:, 0], kind="stable")[:FINALISTS]]
    own, *theirs = returns(np.vstack([vector, finalists]), FINAL_EPISODES)
    margins = [lead.mean - lead.error for lead in (archive.lead(each, own) for each in theirs)]
    return finalists[np.argmax(margins)] if max(margins) > 0 else vector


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
