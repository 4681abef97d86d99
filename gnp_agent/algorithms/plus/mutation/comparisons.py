"""Lets mutation compare two readings, such as the agent's row and that of its goal.

While graphs evolve, each comparison is one more reading. An offered graph has weighted judgments instead.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gnp_agent.algorithms.plus.graphs import Blueprint
from gnp_agent.algorithms.plus.scale import Scale, weighable
from gnp_agent.envs.interface import Judgment
from gnp_agent.envs.reader import Reader
from gnp_agent.policies.graph.kinds import ValueJudgment, WeightedJudgment

MOST_READINGS = 16  # the pairs of more would crowd out the other judgments
MOST_SPREAD_RATIO = 2.5


class ComparingReader(Reader):
    """Reads what `plain` does, and then the sign of the difference of each of `pairs[pair, 2]`."""

    def __init__(self, plain: Reader, pairs: np.ndarray) -> None:
        judgments = plain.interface.judgments
        comparisons = tuple(
            Judgment(f"{judgments[left].name} - {judgments[right].name}", ("<", "=", ">"), first=-1)
            for left, right in pairs.tolist()
        )
        super().__init__(replace(plain.interface, judgments=judgments + comparisons))
        self.plain, self.pairs, self.functions = plain, pairs, plain.functions

    def read(self, observations: Sequence[Any]) -> np.ndarray:
        return self._compared(self.plain.read(observations))

    def read_batched(self, batched: Any, count: int) -> np.ndarray:
        return self._compared(self.plain.read_batched(batched, count))

    def _compared(self, readings: np.ndarray) -> np.ndarray:
        left, right = (readings[..., side] for side in self.pairs.T)
        return np.concatenate([readings, 1.0 * (left > right) - (left < right)], axis=-1)


def comparing(reader: Reader) -> Reader:
    """A reader that also compares the amounts which vary over much the same range, if there are any."""
    amounts, scale = np.flatnonzero(weighable(reader.interface)).tolist(), Scale.of(reader.interface)

    def alike(pair: tuple[int, int]) -> bool:
        narrow, wide = np.sort(scale.deviation[list(pair)])
        return bool(wide <= MOST_SPREAD_RATIO * narrow and np.ptp(scale.mean[list(pair)]) <= wide / 2)

    pairs = [*filter(alike, itertools.combinations(amounts, 2))] if len(amounts) <= MOST_READINGS else []
    return ComparingReader(reader, np.array(pairs)) if pairs else reader


def with_weights(blueprint: Blueprint, reader: Reader) -> Blueprint:
    """The graph that acts alike on the plain readings."""
    if not isinstance(reader, ComparingReader):
        return blueprint
    units = np.eye(len(reader.plain.interface.judgments))
    plain = Blueprint(list(blueprint.nodes), list(blueprint.connections), blueprint.starts)
    for index, node in enumerate(blueprint.nodes):
        if isinstance(node, ValueJudgment) and node.subject >= len(units):
            (left, right), (below, equal, above) = (
                units[reader.pairs[node.subject - len(units)]],
                blueprint.connections[index],
            )
            is_below = WeightedJudgment(tuple((right - left).tolist()), 0.0)
            plain.nodes[index] = WeightedJudgment(tuple((left - right).tolist()), 0.0)
            not_above = plain.add(is_below, [equal, below])
            plain.connections[index] = [not_above, not_above if above == equal else above]
    return plain
