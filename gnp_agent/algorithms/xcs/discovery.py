"""How XCS finds new rules, compiled: covering, and the genetic algorithm in an action set."""

import numpy as np
from numpy import uint64

from gnp_agent.algorithms.xcs.policy import FITNESS, PREDICTION, TESTED, WANTED
from gnp_agent.algorithms.xcs.population import (
    ERROR,
    EXPERIENCE,
    LAST_GA,
    NICHE,
    NUMEROSITY,
    SIZE,
    TIME,
    System,
    add_copy,
    copy_rule,
    could_subsume,
    covers,
    insert,
    random,
    spin,
)
from gnp_gym.core.compiled import inline, kernel

FIRST_FITNESS = 0.01
CHILD_FITNESS = 0.1  # as a share of the parents'


@kernel
def _toggle(system: System, rule: int, situation: np.ndarray, rate: float) -> None:
    """Turn each bit, with this probability, from a wildcard to the situation's value or back."""
    conditions = system.rules.conditions
    for bit in range(len(system.sources)):
        conditions[TESTED, bit >> 6, rule] ^= uint64(random(system) < rate) << uint64(bit & 63)
    for word in range(len(situation)):
        conditions[WANTED, word, rule] = conditions[TESTED, word, rule] & situation[word]


@kernel
def cover(system: System, situation: np.ndarray, action: int) -> int:
    """Add a rule with this action that matches the situation, and return it."""
    (conditions, actions, traits), rule = system.rules, system.status.counts[SIZE]
    for word in range(len(situation)):
        conditions[TESTED, word, rule] = 0
    _toggle(system, rule, situation, 1 - system.constants.wildcard_rate)
    actions[rule] = action
    traits[PREDICTION, rule] = traits[ERROR, rule] = traits[EXPERIENCE, rule] = 0
    traits[FITNESS, rule], traits[NICHE, rule] = FIRST_FITNESS, 1
    traits[LAST_GA, rule] = system.status.counts[TIME]
    add_copy(system, rule)
    return rule


@inline
def _cross(system: System, first: int, second: int) -> None:
    """Two-point crossover. Both rules match the same situation, so `_toggle` settles the wanted bits."""
    tested, traits = system.rules.conditions[TESTED], system.rules.traits
    points = len(system.sources) + 1
    one, other = int(random(system) * points), int(random(system) * points)
    for bit in range(min(one, other), max(one, other)):
        word = tested[bit >> 6]
        differs = (word[first] ^ word[second]) & (uint64(1) << uint64(bit & 63))
        word[first] ^= differs
        word[second] ^= differs
    for trait in (PREDICTION, ERROR, FITNESS):
        traits[trait, first] = traits[trait, second] = (traits[trait, first] + traits[trait, second]) / 2


@kernel
def evolve(system: System, members: np.ndarray, situation: np.ndarray) -> None:
    """Breed two children in an action set, if its rules have waited long enough on average."""
    rules, traits = system.rules, system.rules.traits
    constants, counts = system.constants, system.status.counts
    waited = total = 0.0
    for index, rule in enumerate(members):
        waited += (counts[TIME] - traits[LAST_GA, rule] - constants.ga_threshold) * traits[NUMEROSITY, rule]
        total += traits[FITNESS, rule]
        system.weights[index] = total
    if waited <= 0:
        return
    for rule in members:
        traits[LAST_GA, rule] = counts[TIME]
    parents = members[spin(system, len(members))], members[spin(system, len(members))]
    children = counts[SIZE], counts[SIZE] + 1
    for which in range(2):
        copy_rule(rules, parents[which], children[which])
        traits[FITNESS, children[which]] *= CHILD_FITNESS / traits[NUMEROSITY, parents[which]]
        traits[EXPERIENCE, children[which]] = 0
    if random(system) < constants.crossover_rate:
        _cross(system, children[0], children[1])
    for child in children:
        _toggle(system, child, situation, constants.mutation_rate)
        if random(system) < constants.mutation_rate:
            choices = len(system.payoffs)
            rules.actions[child] = (rules.actions[child] + 1 + int(random(system) * (choices - 1))) % choices
        for parent in parents:
            if constants.ga_subsumption and could_subsume(system, parent) and covers(rules, parent, child):
                add_copy(system, parent)
                break
        else:
            insert(system, child)
