"""Which episodes the population trains on: all that there are, or a sample that grows and turns over."""

import numpy as np

from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.plus.archive import MOST_EPISODES, is_complete

FEWEST_SAMPLED, MOST_SAMPLED = 10, 400
SAMPLE_FACTOR, SAMPLE_POWER = 1.0, 0.4  # of the episodes spent
# Episodes spent on playing the population in new ones, for each episode spent on children.
TURNOVER = 0.15


def first_keys(arena: Arena, rng: np.random.Generator) -> np.ndarray:
    if is_complete(arena):
        return np.arange(most_episodes(arena), dtype=np.uint64)
    return arena.draw(FEWEST_SAMPLED, rng)


def most_episodes(arena: Arena) -> int:
    return min(arena.listed_episodes or MOST_SAMPLED, MOST_EPISODES)


def sample_size(spent: int) -> int:
    """Gains get smaller as a run goes on, so it takes more episodes to tell them from luck."""
    return min(max(int(SAMPLE_FACTOR * spent**SAMPLE_POWER), FEWEST_SAMPLED), MOST_SAMPLED)
