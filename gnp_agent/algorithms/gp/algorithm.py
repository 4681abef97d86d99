"""Genetic programming as the paper sets it up: full trees, one-point crossover and point mutation."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gnp_agent.algorithms import branch_sets
from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.base import Positive, Rate, check_size
from gnp_agent.algorithms.generational import (
    SMALL_POPULATION,
    Generational,
    GenerationalSettings,
    random_cells,
)
from gnp_agent.algorithms.gp.policy import Tree, TreePolicy, TreeShape
from gnp_agent.algorithms.inheritance import blank_record, evaluate
from gnp_agent.envs.interface import Interface
from gnp_agent.support.checks import require
from gnp_gym.core.compiled import kernel

# The default depth is the least that gives this many leaves. In the paper's envs, that is the paper's depth.
LEAVES = 200


@dataclass(frozen=True)
class GPSettings(GenerationalSettings):
    crossover_rate: Rate = 0.9  # for each pair
    mutation_rate: Rate = 0.01  # for each node
    depth: Positive | None = None  # None: 5 in a maze, 4 in Tileworld, and about as many leaves elsewhere


def default_depth(interface: Interface) -> int:
    arity, depth = int(interface.outcome_counts.max()), 1
    # A path gains nothing by asking a judgment twice.
    while 1 < arity**depth < LEAVES and depth < len(interface.judgments):
        depth += 1
    return depth


@kernel
def swap_subtrees(firsts: np.ndarray, seconds: np.ndarray, roots: np.ndarray, arity: int) -> None:
    """Swap what lies under `roots[pair]`, unless that is past the last node."""
    for pair in range(len(roots)):
        start, width = roots[pair], 1
        while start < firsts.shape[1]:
            for node in range(start, start + width):
                firsts[pair, node], seconds[pair, node] = seconds[pair, node], firsts[pair, node]
            start, width = start * arity + 1, width * arity


class GP(Generational):
    """Genetic programming on full decision trees.

    The arguments are those of `Algorithm`.
    """

    name = "gp"
    Settings = GPSettings
    defaults: ClassVar = {
        "Woods1": {**SMALL_POPULATION, "mutation_rate": 0.02},
        "maze": {**SMALL_POPULATION, "mutation_rate": 0.03},
        "other": {**SMALL_POPULATION, "mutation_rate": 0.3},
    }
    state = ("trees", "fitness", "played")

    def __init__(self, arena: Arena, settings: Any, rng: np.random.Generator) -> None:
        super().__init__(arena, settings, rng)
        self._populate(settings.depth or default_depth(arena.interface))
        self._last_policy: TreePolicy | None = None

    def _populate(self, depth: int) -> None:
        self.shape = shape = TreeShape(self.arena.reader, depth)
        size = self.settings.population
        check_size(self.generation_cost * shape.nodes)
        self.trees = self.rng.integers(shape.choices, size=(size, shape.nodes)).astype(np.uint16)
        self.played = blank_record(size, self.episodes, shape.nodes)

    def start_from(self, policy: Any) -> None:
        """The first individual becomes the policy, and the others stay random."""
        require(
            isinstance(policy, TreePolicy), f"{self.name} can start only from a tree, which gp itself gives"
        )
        depth = policy.parameters.depth
        require(
            self.settings.depth in (None, depth), f"the tree to start from has depth {depth}: leave out depth"
        )
        self._populate(depth)
        self.trees[0] = policy.parameters.functions
        self.nominate(self.policy_of(0), np.zeros(0, np.uint64), np.zeros(0))

    def check_state(self) -> None:
        super().check_state()
        require((self.trees < self.shape.choices).all(), "a tree has a function that does not exist")

    def generation(self) -> dict[str, float]:
        size, is_first = self.settings.population, not len(self.fitness)
        parents = np.arange(size) if is_first else self.choose_parents()
        elders = self.trees.take(parents, axis=0)
        if not is_first:
            self.trees = self.breed(elders)
        changed = branch_sets.packed(self.trees != elders)
        heirs = np.full(size, self.settings.inherit and not is_first)
        policies = self.shape.policy_batch(self.trees)
        self.played = evaluate(self.arena, policies, self.draw_keys(), parents, changed, heirs, self.played)
        return self.conclude()

    def breed(self, parents: np.ndarray) -> np.ndarray:
        """The children of these trees, which are laid out as the population is."""
        settings, shape, rng, children = self.settings, self.shape, self.rng, parents.copy()
        firsts, seconds, mutants = children[self.firsts], children[self.seconds], children[self.mutants]
        crosses = rng.random(len(firsts)) < settings.crossover_rate
        roots = np.where(crosses, rng.integers(shape.nodes, size=len(firsts)), shape.nodes)
        swap_subtrees(firsts, seconds, roots, shape.arity)
        trees, nodes = random_cells(mutants.shape, settings.mutation_rate, rng)
        mutants[trees, nodes] = rng.integers(shape.choices[nodes])
        return children

    def policy_of(self, individual: int) -> TreePolicy:
        tree = Tree(self.shape.depth, self.trees[individual].tolist())
        if self._last_policy is None or self._last_policy.parameters != tree:
            self._last_policy = TreePolicy(self.arena.reader, tree)
        return self._last_policy
