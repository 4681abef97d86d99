"""Summaries of trials, and tests between trials that are paired by seed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 10_000


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def deviation(values: np.ndarray) -> float:
    """The sample standard deviation; NaN for one value."""
    return float(values.std(ddof=1)) if len(values) > 1 else math.nan


def interquartile_mean(values: np.ndarray) -> Estimate:
    """The mean of the middle half, with a percentile bootstrap interval."""
    value, count = float(stats.trim_mean(values, 0.25)), len(values)
    if count < 2:
        return Estimate(value, math.nan, math.nan)
    rng, batch = np.random.default_rng(0), RESAMPLES // 20
    means = [stats.trim_mean(rng.choice(values, (batch, count)), 0.25, axis=1) for _ in range(20)]
    return Estimate(value, *np.percentile(means, [2.5, 97.5]).tolist())


def paired_test(first: np.ndarray, second: np.ndarray) -> tuple[Estimate, float]:
    """The mean of `first - second`, and the p-value of a two-tailed paired t-test."""
    differences = first - second
    mean = float(differences.mean())
    if len(differences) < 2:
        return Estimate(mean, math.nan, math.nan), math.nan
    if np.allclose(differences, mean, rtol=1e-12, atol=0):  # no spread, so t is 0/0 or infinite
        return Estimate(mean, mean, mean), float(mean == 0)
    test = stats.ttest_rel(first, second)
    return Estimate(mean, *map(float, test.confidence_interval())), float(test.pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction for a family of tests."""
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)].tolist()
