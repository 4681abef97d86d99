"""The numbers that are tuned, and how they become weights in the env's own units."""

from dataclasses import replace

import numpy as np

from gnp_agent.algorithms.plus.graphs import Blueprint, shortest
from gnp_agent.algorithms.plus.scale import Scale
from gnp_agent.policies.graph import kinds
from gnp_agent.policies.graph.kinds import ComputedAction, FixedAction, Sum, WeightedJudgment
from gnp_agent.policies.graph.nodes import Genes
from gnp_agent.policies.graph.policy import GraphPolicy

RIDGE = 0.03  # bounds the changes in directions that the readings hardly span
TERM_TOLERANCE = 0.01  # the most that rounding moves a term, as a share of its node's whole sum


class Coordinates:
    """A graph's sums as one vector, for readings and continuous actions that have a unit scale.

    Args:
        policy: Gives the nodes and the connections.
        free: bool [row, judgment + 1]: the weights and constants that are tuned. The others are zero.
    """

    def __init__(self, policy: GraphPolicy, free: np.ndarray) -> None:
        self.policy, self.free = policy, free
        nodes, actions = policy.nodes, policy.interface.actions
        self.owners = np.repeat(np.arange(nodes.count), np.diff(nodes.first_sums))  # of each row
        judging = nodes.codes[self.owners] == kinds.WEIGHTED
        self._signs = np.where(judging, -1.0, 1.0)  # a judgment holds a threshold in place of a constant
        self._gives_values = ~judging & actions.adjustable
        self._middles, self._reaches = np.zeros(len(free)), np.ones(len(free))
        low, high = np.array(actions.low), np.array(actions.high)
        components = (np.arange(len(free)) - nodes.first_sums[self.owners])[self._gives_values]
        self._middles[self._gives_values] = ((low + high) / 2)[components]
        self._reaches[self._gives_values] = ((high - low) / 2)[components]

    def table(self, vectors: np.ndarray) -> np.ndarray:
        """`vectors[..., number]` as `[..., row, judgment + 1]`."""
        table = np.zeros((*vectors.shape[:-1], *self.free.shape))
        table[..., self.free] = vectors
        return table

    def sums(self, vectors: np.ndarray, scale: Scale) -> np.ndarray:
        """The same in the env's units, as `Genes.sums` has them."""
        sums = self.table(vectors) * self._reaches[:, None]
        sums[..., :-1] /= self._units(scale)
        sums[..., -1] = (sums[..., -1] + self._middles - sums[..., :-1] @ scale.origin) * self._signs
        return sums * self.free

    def of(self, sums: np.ndarray, scale: Scale) -> np.ndarray:
        """The vector that has these sums."""
        table = sums.copy()
        table[:, -1] = sums[:, -1] * self._signs + sums[:, :-1] @ scale.origin - self._middles
        table[:, :-1] *= self._units(scale)
        return (table / np.where(self._reaches, self._reaches, 1.0)[:, None])[self.free]

    def vector(self, scale: Scale) -> np.ndarray:
        """That of the policy itself. Where only signs and ranks matter, a node's sums get a unit size."""
        assert self.policy.genes.sums is not None
        table = self.table(self.of(self.policy.genes.sums[0], scale))
        return (table / np.where(self._gives_values, 1.0, self._sizes(table))[:, None])[self.free]

    def decorrelated(self, changes: np.ndarray, scale: Scale) -> np.ndarray:
        """`changes[change, number]`, enlarged where the weights of readings that move together cancel."""
        table, all_units = self.table(changes), self._units(scale)
        for free in np.unique(self.free, axis=0):
            rows = np.flatnonzero((self.free == free).all(axis=1))
            units = all_units[rows[0]]
            means = np.append((scale.mean - free[-1] * scale.origin) / units, 1.0)
            moments = np.outer(means, means)
            moments[:-1, :-1] += scale.covariance / np.outer(units, units)
            values, directions = np.linalg.eigh(moments[np.ix_(free, free)])
            whitening = directions * np.sqrt((1 + RIDGE) / (values + RIDGE)) @ directions.T
            cells = np.s_[:, rows[:, None], np.flatnonzero(free)]
            table[cells] = table[cells] @ whitening
        return table[:, self.free]

    def shares(self, vector: np.ndarray) -> np.ndarray:
        """How large each number is beside the others of its node."""
        table = self.table(vector)
        return np.abs(table / self._sizes(table)[:, None])[self.free]

    def _units(self, scale: Scale) -> np.ndarray:
        """`[row, judgment]`. A sum with no constant can measure readings only from zero."""
        return np.hypot(scale.deviation, scale.mean - self.free[:, -1:] * scale.origin)

    def _sizes(self, table: np.ndarray) -> np.ndarray:
        """For each row, the root mean square of its node's tuned numbers."""
        squares, counts = (np.bincount(self.owners, each.sum(axis=1)) for each in (table**2, self.free))
        return np.where(squares, np.sqrt(squares / np.maximum(counts, 1)), 1.0)[self.owners]

    def genes(self, sums: np.ndarray) -> Genes:
        """A graph for each of `sums[graph]`."""
        return self.policy.genes.take(np.zeros(len(sums), int))._replace(sums=sums)

    def blueprint(self, vector: np.ndarray, scale: Scale) -> Blueprint:
        """The graph of one vector, with numbers as short as leaves its actions nearly unchanged."""
        sums, policy = self.sums(vector, scale), self.policy
        blueprint = Blueprint(list(policy.node_list), policy.connections, policy.starts)
        for index in np.unique(self.owners).tolist():
            rows, node = self.owners == index, blueprint.nodes[index]
            if isinstance(node, ComputedAction) and not policy.interface.actions.adjustable:
                sums[rows] -= sums[rows][0]  # only the differences between listed actions' sums matter
            held = _rounded(sums[rows], self._signs[rows], scale, rescale=not self._gives_values[rows][0])
            if isinstance(node, WeightedJudgment):
                blueprint.nodes[index] = WeightedJudgment(tuple(held[0][:-1]), held[0][-1])
            elif len(held) == 2 and not policy.interface.actions.adjustable:
                # The larger of two sums reads better as a judgment.
                *weights, constant = held[1]
                blueprint.nodes[index] = WeightedJudgment(tuple(weights), 0.0 - constant)
                after = blueprint.connections[index]
                blueprint.connections[index] = [blueprint.add(FixedAction(each), after) for each in (0, 1)]
            else:
                assert isinstance(node, ComputedAction)
                blueprint.nodes[index] = replace(node, sums=tuple(map(Sum.of, held)))
        return blueprint


def readable(policy: GraphPolicy, scale: Scale) -> Blueprint:
    """The same graph, with its weights rounded."""
    assert policy.genes.sums is not None
    coordinates = Coordinates(policy, policy.genes.sums[0] != 0)
    return coordinates.blueprint(coordinates.vector(scale), scale)


def _rounded(sums: np.ndarray, signs: np.ndarray, scale: Scale, *, rescale: bool) -> list[list[float]]:
    """One node's sums. With `rescale`, the weight that matters most becomes 1 or -1."""
    effects = np.abs(sums[:, :-1]) * scale.deviation
    if rescale and effects.any():
        unit = abs(sums[:, :-1].flat[effects.argmax()])
        sums, effects = sums / unit, effects / unit
    typical = np.sqrt((effects**2).sum() / len(sums)) or np.abs(sums[:, -1]).max() or 1.0
    rows = []
    for row, sign in zip(sums, signs, strict=True):
        # Without a constant to make up for it, an error in a weight counts with the whole reading.
        reach = scale.deviation + (0 if row[-1] else np.abs(scale.mean))
        weights = list(map(shortest, row[:-1], TERM_TOLERANCE * typical / reach))
        constant = row[-1] and row[-1] + sign * ((row[:-1] - weights) @ scale.mean)
        rows.append([*weights, shortest(constant, TERM_TOLERANCE * typical)])
    return rows
