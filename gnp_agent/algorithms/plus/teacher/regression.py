"""Fits computed actions to a teacher's lessons: one, or a few behind judgments of single readings."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from gnp_agent.algorithms.plus.graphs import Blueprint
from gnp_agent.algorithms.plus.scale import Scale, weighable
from gnp_agent.algorithms.plus.teacher.lessons import Lessons
from gnp_agent.envs.interface import Interface
from gnp_agent.policies.graph.kinds import ComputedAction, Sum, WeightedJudgment

RIDGE = 1e-4
QUANTILES = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])  # where a split is tried


class Regression:
    def __init__(self, interface: Interface, lessons: Lessons) -> None:
        finite = np.isfinite(lessons.inputs).all(axis=1)
        self.interface, self._readings = interface, lessons.inputs[finite, :-1]
        self.scale = Scale.of(interface).updated(self._readings, 1.0)
        self._used = weighable(interface)
        scaled = (self._readings - self.scale.mean) / self.scale.deviation * self._used
        self._features = np.column_stack([scaled, np.ones(len(scaled))])
        self._targets = (lessons.values if interface.actions.adjustable else lessons.chances)[finite]
        self._weights = lessons.weights[finite] / lessons.weights.sum()

    def blueprint(self, depth: int) -> Blueprint:
        """With up to this many judgments before each action."""
        blueprint = Blueprint()
        start = self._grow(blueprint, np.arange(len(self._features)), depth)
        for node, targets in zip(blueprint.nodes, blueprint.connections, strict=True):
            targets += [start] * (not node.judges)
        blueprint.starts = [start]
        return blueprint

    def _grow(self, blueprint: Blueprint, rows: np.ndarray, depth: int) -> int:
        splits = [
            (sum(self._least_squares(rows[side])[1] for side in (above, ~above)), column, threshold)
            for column in np.flatnonzero(self._used & bool(depth)).tolist()
            for threshold in np.unique(np.quantile(self._readings[rows, column], QUANTILES)).tolist()
            if (above := self._readings[rows, column] > threshold).any()
        ]
        if not splits:
            return blueprint.add(self._action(rows), [])
        _, column, threshold = min(splits)
        above, weights = self._readings[rows, column] > threshold, np.eye(len(self._used))[column]
        halves = [self._grow(blueprint, rows[side], depth - 1) for side in (~above, above)]
        return blueprint.add(WeightedJudgment(tuple(weights.tolist()), threshold), halves)

    def _least_squares(self, rows: np.ndarray) -> tuple[np.ndarray, float]:
        """`[feature, target]`, and the weighted squared error."""
        features, weights = self._features[rows], self._weights[rows, None]
        gram = features.T @ (weights * features) + RIDGE * weights.sum() * np.eye(features.shape[1])
        fitted = np.linalg.solve(gram, features.T @ (weights * self._targets[rows]))
        return fitted, float((weights * (features @ fitted - self._targets[rows]) ** 2).sum())

    def _logistic(self, rows: np.ndarray) -> np.ndarray:
        """`[feature, action]` by softmax regression, relative to the first action."""
        features, chances = self._features[rows], self._targets[rows]
        weights, shape = (
            self._weights[rows, None] / self._weights[rows].sum(),
            (features.shape[1], chances.shape[1]),
        )

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(features @ flat.reshape(shape), axis=1)
            gradient = features.T @ (weights * (np.exp(logs) - chances))
            return RIDGE * flat @ flat / 2 - (weights * chances * logs).sum(), gradient.ravel() + RIDGE * flat

        fitted = minimize(
            loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100}
        ).x
        return fitted.reshape(shape) - fitted.reshape(shape)[:, :1]

    def _action(self, rows: np.ndarray) -> ComputedAction:
        fitted = self._least_squares(rows)[0] if self.interface.actions.adjustable else self._logistic(rows)
        weights = fitted[:-1].T / self.scale.deviation
        sums = np.column_stack([weights, fitted[-1] - weights @ self.scale.mean])
        return ComputedAction(tuple(map(Sum.of, sums.tolist())))
