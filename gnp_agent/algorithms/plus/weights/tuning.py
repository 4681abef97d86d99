"""An evolution strategy on the weights of one graph.

It begins with steps of one size in all directions, which is quickest where returns are noisy. In refining it
adapts their size, and learns their shape as CMA-ES does.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.plus.scale import Scale
from gnp_agent.algorithms.plus.weights.coordinates import Coordinates
from gnp_agent.policies.batch import EpisodeRequests
from gnp_agent.policies.graph.policy import Graph
from gnp_agent.policies.graph.sampling import FIRST_READING, PROBES, RETURN, STEP, probing

# Short episodes rank poor candidates well enough, so they are cut at a step that grows with each generation.
FIRST_HORIZON, HORIZON_GROWTH = 50, 8
# Candidates that dawdle cost the most, so it passes this only where they earn to the end: this many times
# what they had earned half way.
USUAL_HORIZON, STEADY_PAY, STEADY_GROWTH = 400, 1.7, 24
# They need be only this many times as long as it takes the candidates' ranks to agree with the final ones.
HORIZON_MARGIN, AGREEMENT = 1.4, 0.95
SETTLING = 6  # generations after which the scale follows the readings half as fast
POPULATION, FEWEST_PAIRS = 2.1, 6  # pairs of candidates, times the root of the number of weights
# The candidates are split into groups with episodes of their own, so that no one episode steers the mean.
GROUPS = 3
# A step size that adapts settles where this share of the candidates beat the mean, as in the one-fifth rule.
SUCCESS_SHARE, ADAPTING, LARGEST_STEP = 0.25, 0.7, 2.0
SHAPING = 2.0  # how fast the steps' shape is learned
AVERAGING = 0.15  # offers average the mean over about this share of the generations


@dataclass
class Tuning:
    """One run of the evolution strategy."""

    graph: Graph  # gives the nodes and the connections
    free: np.ndarray  # as in `Coordinates`
    scale: Scale
    scale_rate: float  # how fast that follows the readings at first. It slows, so that the weights can settle
    mean: np.ndarray  # float64 [number]
    average: np.ndarray  # of the recent means, which wander around the best weights
    step_size: float
    pairs: int  # of candidates
    episodes: int = 1  # for each candidate
    horizon: int = FIRST_HORIZON  # the step at which those are cut
    # Is taken off a candidate's return for each of its steps. It falls to the least that lasting pays.
    step_price: float = 0.0
    decorrelates: bool = False  # as in `Coordinates.decorrelated`
    refines: bool = False  # then it adapts its steps
    # [number, number]: stretches the steps. It begins as the identity.
    shape: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    revised: Graph | None = None  # the champion that it set out from, or last made
    generation: int = 0
    steps: int = 0
    next_offer: int = 0  # in steps
    best: np.ndarray | None = None  # the returns of its best offer
    improved: int = 0  # the generation of its last clear gain
    improved_steps: int = 0  # those until that gain

    def __post_init__(self) -> None:
        if not self.shape.size:
            self.shape = np.eye(len(self.mean))

    @property
    def cost(self) -> int:
        """The episodes of a generation."""
        return (2 * self.pairs + GROUPS * self.refines) * self.episodes


class Trials(NamedTuple):
    """What some candidates did. The leading axes are [candidate, episode]."""

    returns: np.ndarray
    steps: np.ndarray
    probes: np.ndarray  # [..., probe, field]

    @property
    def readings(self) -> np.ndarray:
        """`[sample, judgment]`."""
        return self.probes[self.probes[..., STEP] > 0][:, FIRST_READING:]


def pair_count(numbers: int) -> int:
    return max(FEWEST_PAIRS, round(POPULATION * math.sqrt(numbers)))


def play(arena: Arena, coordinates: Coordinates, sums: np.ndarray, keys: np.ndarray, horizon: int) -> Trials:
    """Play a graph with each of `sums[candidate]`, in `keys[candidate, episode]` or `keys[episode]`."""
    shape = (len(sums), keys.shape[-1])
    keys, episodes = np.unique(np.broadcast_to(keys, shape).ravel(), return_inverse=True)
    batch = coordinates.policy.nodes.policy_batch(coordinates.genes(sums), probing(horizon))
    results = arena.play(
        batch, keys, EpisodeRequests(np.arange(shape[0]).repeat(shape[1]), episodes), horizon
    )
    return Trials(
        results.returns.reshape(shape),
        results.steps.reshape(shape),
        results.statistics.reshape(*shape, PROBES, -1),
    )


def run_generation(tuning: Tuning, coordinates: Coordinates, arena: Arena, rng: np.random.Generator) -> None:
    """Play candidates around the mean, and move that towards the better ones."""
    # In mirrored pairs, the luck of the draw cancels out. In refining, each group also plays the mean.
    normal = rng.standard_normal((tuning.pairs, len(tuning.mean)))
    drawn = tuning.step_size * normal @ tuning.shape
    if tuning.decorrelates:
        drawn = coordinates.decorrelated(drawn, tuning.scale)
    means = GROUPS * tuning.refines
    changes = np.vstack([drawn, -drawn, np.zeros_like(drawn[:means])])
    groups = np.append(np.tile(np.arange(tuning.pairs) % GROUPS, 2), np.arange(means))
    keys = arena.draw(GROUPS * tuning.episodes, rng).reshape(GROUPS, -1)[groups]
    horizon = min(tuning.horizon, arena.step_limit)
    trials = play(arena, coordinates, coordinates.sums(tuning.mean + changes, tuning.scale), keys, horizon)
    if (lasted := trials.steps == horizon).any():
        pay = float(np.median(trials.returns[lasted])) / horizon
        tuning.step_price = min(tuning.step_price, max(0.0, pay))
    totals, steps = (trials.returns - tuning.step_price * trials.steps).sum(axis=1), trials.steps.sum(axis=1)

    # Of equal candidates that beat others, the quicker comes first, as with a discount.
    merits = totals - 1e-9 * np.ptp(totals) * steps * (totals > totals.min())
    merits -= (np.bincount(groups, merits) / np.bincount(groups))[groups]
    shares = _shares(merits)
    tuning.mean = tuning.mean + shares @ changes
    window = max(1.0, AVERAGING * tuning.generation)
    tuning.average = tuning.average + (tuning.mean - tuning.average) / window
    scale = tuning.scale.updated(trials.readings, tuning.scale_rate / (1 + tuning.generation / SETTLING))
    if tuning.refines:
        successes = np.mean(np.sign(totals[:-means] - totals[-means:][groups[:-means]]) + 1) / 2
        _adapt_steps(tuning, successes, normal, shares[:-means].reshape(2, -1).sum(axis=0))
        # Better control narrows the readings. The weights must not grow with that, or control gets unsteady.
        sums = coordinates.sums(np.array([tuning.mean, tuning.average]), tuning.scale)
        tuning.mean, tuning.average = (coordinates.of(each, scale) for each in sums)
    tuning.scale = scale
    if lasted.any():
        # Where the best are tied, or each step pays, candidates may differ only later.
        doubles = np.count_nonzero(totals == totals.max()) > 1 or tuning.step_price
        tuning.horizon = 2 * horizon if doubles else _next_horizon(horizon, trials, groups)
    tuning.generation += 1
    tuning.steps += int(steps.sum())


def _adapt_steps(tuning: Tuning, successes: float, normal: np.ndarray, shares: np.ndarray) -> None:
    """Steps grow if enough candidates beat the mean, and stretch along the pairs that had the most say."""
    tuning.step_size = min(tuning.step_size * math.exp(ADAPTING * (successes - SUCCESS_SHARE)), LARGEST_STEP)
    rates = SHAPING * (shares - shares.mean()) / (len(tuning.mean) + 2) ** 1.5
    tuning.shape = tuning.shape + (normal.T * rates) @ (normal @ tuning.shape)


def _shares(merits: np.ndarray) -> np.ndarray:
    """Each candidate's say in the next mean: the usual log weights on the better half, equal for equals."""
    by_rank = np.maximum(0, np.log((len(merits) + 1) / 2 / np.arange(1, len(merits) + 1)))
    _, ties, counts = np.unique(-merits, return_inverse=True, return_counts=True)
    return (np.add.reduceat(by_rank, counts.cumsum() - counts) / counts)[ties] / by_rank.sum()


def _next_horizon(horizon: int, trials: Trials, groups: np.ndarray) -> int:
    """Half way to what would have been enough to rank the candidates of each group."""
    probes, rivals = trials.probes, groups[:, None] == groups
    so_far = np.where(probes[..., STEP] > 0, probes[..., RETURN], trials.returns[..., None]).sum(axis=1)
    totals = np.column_stack([so_far, trials.returns.sum(axis=1)])
    ranks = (np.sign(totals[:, None] - totals) * rivals[..., None]).sum(axis=1)
    squares = np.maximum((ranks**2).sum(axis=0), 1)
    agreement = ranks[:, -1] @ ranks / np.sqrt(squares[-1] * squares)
    settled = (1 + np.flatnonzero(agreement < AGREEMENT).max(initial=0)) * probing(horizon).probe_gap
    longest = max(horizon, min(horizon + HORIZON_GROWTH, USUAL_HORIZON))
    if horizon >= USUAL_HORIZON and _pays_steadily(trials, horizon):
        longest = horizon + STEADY_GROWTH
    return min(max(FIRST_HORIZON, round((horizon + HORIZON_MARGIN * settled) / 2)), longest)


def _pays_steadily(trials: Trials, horizon: int) -> bool:
    lasted = trials.steps == horizon
    halfway = np.median(trials.probes[lasted][:, PROBES // 2, RETURN])
    return bool(np.median(trials.returns[lasted]) > STEADY_PAY * halfway > 0)
