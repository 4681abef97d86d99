"""XCS's population of classifiers, compiled: insertion, subsumption and deletion.

The procedures are those of Butz and Wilson, "An algorithmic description of XCS" (2002).
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32

from gnp_agent.algorithms.xcs.policy import FITNESS, TESTED, WANTED, Rules
from gnp_gym.core.compiled import inline, kernel
from gnp_gym.core.randomness import fraction

# The rows of `traits` after PREDICTION and FITNESS. NICHE estimates the size of a rule's action sets.
ERROR, EXPERIENCE, NICHE, NUMEROSITY, LAST_GA, TRAITS = range(2, 8)
# The entries of `Status.counts`. SIZE counts rules, and COPIES sums their numerosities.
SIZE, COPIES, TIME = range(3)


class Status(NamedTuple):
    """What changes as XCS learns, beside its rules."""

    counts: np.ndarray  # int64 [3]
    scale: np.ndarray  # float64 [1]: the largest payoff so far, without its sign
    stream: np.ndarray  # uint64 [1]


class Constants(NamedTuple):
    """The settings of the same names."""

    population: int
    discount: float
    learning_rate: float
    error_threshold: float
    accuracy_falloff: float
    accuracy_power: int
    ga_threshold: int
    crossover_rate: float
    mutation_rate: float
    wildcard_rate: float
    exploration: float
    deletion_threshold: int
    deletion_fraction: float
    subsumption_threshold: int
    ga_subsumption: bool
    action_set_subsumption: bool
    gradient: bool
    reward_weight: float
    goal_payoff: float


class System(NamedTuple):
    """All that XCS's kernels read and write."""

    rules: Rules  # the first `counts[SIZE]` are the population
    status: Status
    constants: Constants
    sources: np.ndarray  # from `bit_sources`
    # Each agent's last action set and what it saw then. The last row is for the decision being made.
    sets: np.ndarray  # uint32 [agent + 1, member]
    set_sizes: np.ndarray  # int64 [agent + 1]
    situations: np.ndarray  # uint64 [agent + 1, word]
    weights: np.ndarray  # float64 [rule], free for any kernel
    payoffs: np.ndarray  # float64 [action]: the prediction array
    support: np.ndarray  # float64 [action]: the fitness behind each payoff


@inline
def random(system: System) -> float:
    return fraction(system.status.stream)


@inline
def spin(system: System, count: int) -> int:
    """A roulette wheel whose running totals are the first `count` weights."""
    totals = system.weights
    return np.searchsorted(totals[: count - 1], random(system) * totals[count - 1], side="right")  # type: ignore[return-value]


@inline
def tolerated_error(system: System) -> float:
    """The error threshold is stated for payoffs up to 1000, so the units of reward do not matter."""
    return system.constants.error_threshold * system.status.scale[0] / 1000


@inline
def copy_rule(rules: Rules, source: int, target: int) -> None:
    for word in range(rules.conditions.shape[1]):
        for plane in (TESTED, WANTED):
            rules.conditions[plane, word, target] = rules.conditions[plane, word, source]
    rules.actions[target] = rules.actions[source]
    for trait in range(TRAITS):
        rules.traits[trait, target] = rules.traits[trait, source]


@inline
def covers(rules: Rules, general: int, special: int) -> bool:
    """Whether one rule has another's action, and matches all that the other does."""
    conditions = rules.conditions
    for word in range(conditions.shape[1]):
        tested = conditions[TESTED, word, general]
        if (tested & ~conditions[TESTED, word, special]) | (
            conditions[WANTED, word, general] ^ (tested & conditions[WANTED, word, special])
        ):
            return False
    return rules.actions[general] == rules.actions[special]


@inline
def could_subsume(system: System, rule: int) -> bool:
    traits = system.rules.traits
    experienced = traits[EXPERIENCE, rule] > system.constants.subsumption_threshold
    return experienced and traits[ERROR, rule] < tolerated_error(system)


@inline
def add_copy(system: System, rule: int) -> None:
    """Count one more copy of a rule. If it lies just past the population's end, it joins the population."""
    counts = system.status.counts
    if rule == counts[SIZE]:
        counts[SIZE] += 1
        system.rules.traits[NUMEROSITY, rule] = 0
    system.rules.traits[NUMEROSITY, rule] += 1
    counts[COPIES] += 1


@kernel
def insert(system: System, newcomer: int) -> None:
    """Add a rule that lies past the population's end, as one more copy of an equal rule if there is one."""
    rules, size = system.rules, system.status.counts[SIZE]
    tested = rules.conditions[TESTED, 0]
    for rule in range(size):
        if (
            tested[rule] == tested[newcomer]
            and covers(rules, rule, newcomer)
            and covers(rules, newcomer, rule)
        ):
            add_copy(system, rule)
            return
    copy_rule(rules, newcomer, size)
    add_copy(system, size)


@kernel
def remove(system: System, rule: int) -> None:
    """The last rule takes this one's place, in the action sets too."""
    system.status.counts[SIZE] -= 1
    last = system.status.counts[SIZE]
    copy_rule(system.rules, last, rule)
    for row in range(len(system.sets)):
        members, kept = system.sets[row], 0
        for member in members[: system.set_sizes[row]]:
            members[kept] = uint32(rule) if member == last else member
            kept += member != rule
        system.set_sizes[row] = kept


@kernel
def trim(system: System) -> None:
    """Delete copies until the population fits: from crowded niches, and experienced rules of low fitness."""
    constants, counts = system.constants, system.status.counts
    traits, votes = system.rules.traits, system.weights
    fitness, copies = traits[FITNESS], traits[NUMEROSITY]
    niche, experience = traits[NICHE], traits[EXPERIENCE]
    while counts[COPIES] > constants.population:
        size = counts[SIZE]
        mean = fitness[:size].sum() / counts[COPIES]
        for rule in range(size):
            shortfall = mean * copies[rule] / fitness[rule]
            weak = (experience[rule] > constants.deletion_threshold) & (
                constants.deletion_fraction * shortfall > 1
            )
            votes[rule] = niche[rule] * copies[rule] * (shortfall if weak else 1.0)
        total = 0.0
        for rule in range(size):
            total += votes[rule]
            votes[rule] = total
        loser = spin(system, size)
        copies[loser] -= 1
        counts[COPIES] -= 1
        if copies[loser] == 0:
            remove(system, loser)
