"""Evaluates a population, without playing the episodes whose results are known.

In a deterministic env, a child repeats each episode in which its parent transited none of the
branches that changed. It inherits that episode's return and transited branches exactly.
In a GP tree, the nodes take the place of branches.
"""

from typing import NamedTuple

import numpy as np

from gnp_agent.algorithms import branch_sets
from gnp_agent.algorithms.arena import Arena
from gnp_agent.policies.batch import EpisodeRequests, PolicyBatch
from gnp_gym.core.compiled import kernel


class Record(NamedTuple):
    """How a population did in each of its episodes."""

    keys: np.ndarray  # uint64 [episode]
    returns: np.ndarray  # float64 [individual, episode]
    by_episode: np.ndarray  # uint64 [individual, episode, word]: the branches transited
    transited: np.ndarray  # uint64 [individual, word]: in any episode
    # int64 [individual, episode, branch]: how often each was transited; no branches unless they are counted
    transits: np.ndarray


def blank_record(individuals: int, episodes: int, branches: int, counted: bool = False) -> Record:
    words = -(-branches // 64)
    return Record(
        np.zeros(episodes, np.uint64),
        np.zeros((individuals, episodes)),
        np.zeros((individuals, episodes, words), np.uint64),
        np.zeros((individuals, words), np.uint64),
        np.zeros((individuals, episodes, branches * counted), int),
    )


@kernel
def _inherit(
    old: Record,
    new: Record,
    parents: np.ndarray,
    changed: np.ndarray,
    may_inherit: np.ndarray,
    requests: EpisodeRequests,
) -> int:
    """Copy what children inherit, list the other episodes as requests, and return how many those are."""
    count = 0
    for child in range(len(parents)):
        returns, transited = old.returns[parents[child]], old.by_episode[parents[child]]
        for episode in range(len(new.keys)):
            touched = np.uint64(0)
            for word in range(changed.shape[1]):
                touched |= transited[episode, word] & changed[child, word]
                new.by_episode[child, episode, word] = transited[episode, word]
            new.returns[child, episode] = returns[episode]
            # The next request overwrites this one unless it is counted, which spares the loop a jump.
            requests.policy[count], requests.episode[count] = child, episode
            count += (touched != 0) | (not may_inherit[child]) | (old.keys[episode] != new.keys[episode])
    return count


@kernel
def _enter(record: Record, requests: EpisodeRequests, returns: np.ndarray, transited: np.ndarray) -> None:
    """Write the played episodes into the record, and join each individual's transited branches."""
    individuals, episodes, words = record.by_episode.shape
    for request in range(len(returns)):
        individual, episode = requests.policy[request], requests.episode[request]
        record.returns[individual, episode] = returns[request]
        for word in range(words):
            record.by_episode[individual, episode, word] = transited[request, word]
    for individual in range(individuals):
        for word in range(words):
            union = np.uint64(0)
            for episode in range(episodes):
                union |= record.by_episode[individual, episode, word]
            record.transited[individual, word] = union


def evaluate(
    arena: Arena,
    policies: PolicyBatch,
    keys: np.ndarray,
    parents: np.ndarray,
    changed: np.ndarray,
    may_inherit: np.ndarray,
    old: Record,
) -> Record:
    """Play a generation of children, and charge all their episodes, played or inherited.

    Args:
        arena: Where they play.
        policies: The children.
        keys: The episodes that each child needs.
        parents: Each child's row in `old`.
        changed: For each child, the set of branches in which it differs from that parent.
        may_inherit: False for each child that must play all its episodes.
        old: The parents' record.
    """
    record = blank_record(len(parents), len(keys), policies.branches)
    record = record._replace(keys=keys, transits=old.transits.take(parents, axis=0))
    every = EpisodeRequests(*np.empty((2, record.returns.size), int))
    count = _inherit(old, record, parents, changed, may_inherit & arena.deterministic, every)
    requests = EpisodeRequests(every.policy[:count], every.episode[:count])
    results = arena.play(policies, keys, requests)
    arena.charge(record.returns.size - count)
    _enter(record, requests, results.returns, branch_sets.packed(results.transited))
    if record.transits.size:
        record.transits[requests.policy, requests.episode] = results.statistics
    return record
