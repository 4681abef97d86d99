"""Evaluates a population, without playing the episodes whose results are known.

In a deterministic env, a child repeats each episode in which its parent transited none of the
branches that changed. It inherits that episode's return and transited branches exactly.
"""

from typing import NamedTuple

import numpy as np

from gnp_agent.algorithms import branch_sets
from gnp_agent.arena import Arena
from gnp_agent.graph.nodes import Genes, Nodes
from gnp_agent.rollout.lanes import Jobs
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
    nodes: Nodes,
    genes: Genes,
    keys: np.ndarray,
    elders: Genes,
    parents: np.ndarray,
    old: Record,
    inherit: bool,
) -> tuple[Record, np.ndarray]:
    """The children's record, and for each the set of branches in which it differs from its parent."""
    differs = np.zeros((len(parents), old.transited.shape[1] * 64), bool)
    differs[:, : nodes.branches] = genes.connections != elders.connections.take(parents, axis=0)
    changed = branch_sets.packed(differs)
    heirs = (genes.starts == elders.starts[parents]) & (inherit and arena.deterministic)

    record = blank_record(len(parents), len(keys), nodes.branches)._replace(keys=keys)
    every = Jobs(*np.empty((2, record.returns.size), int))
    count = _inherit(old, record, parents, changed, heirs, every)
    jobs = Jobs(every.player[:count], every.episode[:count])
    outcomes = arena.play(nodes.players(genes), keys, jobs)
    arena.charge(record.returns.size - count)
    _enter(record, jobs, outcomes.returns, branch_sets.packed(outcomes.marks))
    return record, changed
