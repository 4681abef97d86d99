"""Evaluates a population, without playing the episodes whose results are known.

In a deterministic env, a child repeats each episode in which its parent transited none of the
branches that changed. It inherits that episode's return and transited branches exactly.
A branch here is whatever the players mark: in a GP tree, a node.
"""

from typing import NamedTuple

import numpy as np

from gnp_agent.algorithms import branch_sets
from gnp_agent.arena import Arena
from gnp_agent.rollout.lanes import Jobs, Players
from gnp_gym.compiled import kernel


class Record(NamedTuple):
    keys: np.ndarray  # uint64 [episode]
    returns: np.ndarray  # float64 [individual, episode]
    by_episode: np.ndarray  # uint64 [individual, episode, word]: the branches transited
    transited: np.ndarray  # uint64 [individual, word]: in any episode


def blank_record(individuals: int, episodes: int, branches: int) -> Record:
    words = -(-branches // 64)
    return Record(
        np.zeros(episodes, np.uint64),
        np.zeros((individuals, episodes)),
        np.zeros((individuals, episodes, words), np.uint64),
        np.zeros((individuals, words), np.uint64),
    )


@kernel
def _inherit(
    old: Record, new: Record, parents: np.ndarray, changed: np.ndarray, heirs: np.ndarray, jobs: Jobs
) -> int:
    """Copy what children inherit, list the other episodes as jobs, and return how many those are."""
    count = 0
    for child in range(len(parents)):
        returns, transited = old.returns[parents[child]], old.by_episode[parents[child]]
        for episode in range(len(new.keys)):
            touched = np.uint64(0)
            for word in range(changed.shape[1]):
                touched |= transited[episode, word] & changed[child, word]
                new.by_episode[child, episode, word] = transited[episode, word]
            new.returns[child, episode] = returns[episode]
            jobs.player[count], jobs.episode[count] = child, episode
            count += (touched != 0) | (not heirs[child]) | (old.keys[episode] != new.keys[episode])
    return count


@kernel
def _enter(record: Record, jobs: Jobs, returns: np.ndarray, transited: np.ndarray) -> None:
    individuals, episodes, words = record.by_episode.shape
    for job in range(len(returns)):
        record.returns[jobs.player[job], jobs.episode[job]] = returns[job]
        for word in range(words):
            record.by_episode[jobs.player[job], jobs.episode[job], word] = transited[job, word]
    for individual in range(individuals):
        for word in range(words):
            union = np.uint64(0)
            for episode in range(episodes):
                union |= record.by_episode[individual, episode, word]
            record.transited[individual, word] = union


def evaluate(
    arena: Arena,
    players: Players,
    keys: np.ndarray,
    parents: np.ndarray,
    differs: np.ndarray,
    heirs: np.ndarray,
    old: Record,
) -> tuple[Record, np.ndarray]:
    """The children's record, and `differs[child, branch]`, where each is unlike its parent, as sets.

    Only the children that `heirs` flags may inherit.
    """
    changed, heirs = branch_sets.packed(differs), heirs & arena.deterministic

    record = blank_record(len(parents), len(keys), players.marks)._replace(keys=keys)
    every = Jobs(*np.empty((2, record.returns.size), int))
    count = _inherit(old, record, parents, changed, heirs, every)
    jobs = Jobs(every.player[:count], every.episode[:count])
    outcomes = arena.play(players, keys, jobs)
    arena.charge(record.returns.size - count)
    _enter(record, jobs, outcomes.returns, branch_sets.packed(outcomes.marks))
    return record, changed
