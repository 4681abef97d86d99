"""The numbers of a comparison: a summary of each algorithm's trials, and tests between algorithms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gnp_agent.experiments.sample import COSTS, CPU_SECONDS, EVALUATIONS, SIZES, STEPS, Cost, Sample, column
from gnp_agent.experiments.statistics import deviation, holm, interquartile_mean, paired_test

Pair = tuple[Sample, Sample]


def summary_row(sample: Sample, test: str | None) -> dict[str, Any]:
    """A summary of the final policies on the training env, or on one test env."""
    fitness = sample[column("fitness", test)]
    row: dict[str, Any] = {"algorithm": sample.label, "test": test, "trials": len(sample)}
    row |= {"mean": float(fitness.mean()), "sd": deviation(fitness)}
    row |= zip(("iqm", "iqm_low", "iqm_high"), interquartile_mean(fitness), strict=True)
    if (tiles := column("tiles", test)) in sample:
        row |= {"tiles": float(sample[tiles].mean()), "tiles_sd": deviation(sample[tiles])}
    if (success := column("success", test)) in sample:
        row["success_rate"] = float(sample[success].mean())
    if test is not None:
        return row
    if "success" in sample:
        row["reached"] = int(sample.reached.sum())
        for cost in (cost for cost in COSTS.values() if cost.required in sample):
            name, values = "rfes" if cost is EVALUATIONS else cost.required, sample[cost.required]
            row |= {name: float(values.mean()), f"{name}_sd": deviation(values)}
    medians = (EVALUATIONS.name, STEPS.name, CPU_SECONDS.name, "seconds", *SIZES)
    return row | {name: float(np.median(sample[name])) for name in medians if name in sample}


def significance_rows(pairs: Sequence[Pair], tests: Sequence[str | None]) -> list[dict[str, Any]]:
    """Paired tests of the fitness on each env, and of the costs of success where those can be compared."""
    families = {column("fitness", test): pairs for test in tests}
    families |= {
        cost.required: [pair for pair in pairs if _comparable(pair, cost)] for cost in COSTS.values()
    }
    return [row for measure, family in families.items() for row in _tests(family, measure)]


def _comparable(pair: Pair, cost: Cost) -> bool:
    """Whether both have reached success, and any trial that has not counts the same cost in both."""
    if not all(cost.required in sample and sample.reached.any() for sample in pair):
        return False
    limited = [each for each in COSTS.values() if getattr(pair[0].config, each.limit)]
    return limited == [cost] or all(sample.reached.all() for sample in pair)


def _tests(pairs: Sequence[Pair], measure: str) -> list[dict[str, Any]]:
    tests = [paired_test(first[measure], second[measure]) for first, second in pairs]
    corrected = holm([p for _, p in tests]) if tests else []
    return [
        {"measure": measure, "first": first.label, "second": second.label}
        | {"difference": gap.value, "low": gap.low, "high": gap.high, "p": p, "p_holm": p_holm}
        for (first, second), (gap, p), p_holm in zip(pairs, tests, corrected, strict=True)
    ]
