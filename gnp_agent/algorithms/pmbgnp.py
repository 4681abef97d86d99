"""Reinforced PMBGNP, after Li, Mabu and Hirasawa (2014). It uses only the names that docs/extending.md shows.

There is no crossover or mutation. Sarsa learns a value for each branch and target from the best graphs'
transitions, and each generation is drawn afresh from those values.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numba
import numpy as np

from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.evolver import Evolver
from gnp_agent.algorithms.gnp.space import GraphSpace


@dataclass(frozen=True)
class PMBGNPSettings:
    population: int = 50
    best_share: float = 0.1  # of the population, whose transitions are learned from
    # What a processing node earns: its graph's fitness, from 0 for the generation's worst to 1 for its best;
    # or the env's reward for the step, without what every step costs.
    reward: Literal["fitness", "step"] = "fitness"
    reward_scale: float = 1.0
    step_size: float = 0.2
    discount: float = 0.9
    temperature: float = 200.0  # in the first generation; it is divided by the generation's number
    nodes_per_function: int = 5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            most = 1 if name in ("best_share", "step_size", "discount") else 1_000_000
            if name != "reward" and not 0 < value <= most:
                raise ValueError(f"{name} must be above 0 and at most {most:,}, not {value}")


@numba.njit
def sarsa(values: np.ndarray, rows: Any, rewards: np.ndarray, step_size: float, discount: float) -> None:
    """Update `values[branch, target]` along these transitions."""
    for row in range(len(rewards)):
        ahead = 0.0 if rows.last[row] else values[rows.branch[row + 1], rows.target[row + 1]]
        pair = rows.branch[row], rows.target[row]
        values[pair] += step_size * (rewards[row] + discount * ahead - values[pair])


class PMBGNP(Evolver):
    """Draws graphs from a table of values, which Sarsa learns.

    The arguments are those of `Algorithm`.
    """

    name = "pmbgnp"
    Settings = PMBGNPSettings
    defaults: ClassVar = {"Tileworld": {"population": 300, "best_share": 0.03, "reward": "step"}}
    state = ("values", "generations")

    def __init__(self, arena: Arena, settings: Any, rng: np.random.Generator) -> None:
        super().__init__(arena, settings, rng)
        self.space = GraphSpace(arena, settings.nodes_per_function)
        if self.space.branches * max(self.space.nodes, settings.population) > 10**8:
            raise ValueError("pmbgnp's table or population would hold more than 100 million values")
        self.values, self.generations = np.zeros((self.space.branches, self.space.nodes)), 0

    @property
    def generation_cost(self) -> int:
        return self.settings.population * self.arena.episodes_per_evaluation

    def start_from(self, policy: Any) -> None:
        """Favour the policy's connections, so that a first graph differs from it in about one branch."""
        space, own = self.space, self.space.policy(np.zeros(self.space.branches, int))
        if type(policy) is not type(own) or policy.parameters.functions != own.parameters.functions:
            raise ValueError("pmbgnp can start only from a graph with the same nodes, in the paper's layout")
        lead = self.settings.temperature * np.log(space.nodes * space.branches)
        self.values[np.arange(space.branches), np.concatenate(policy.connections)] = lead
        keys = self.arena.draw_evaluations(1, self.rng)
        self.nominate(policy, keys, self.arena.returns(policy, keys))

    def draw_graphs(self) -> np.ndarray:
        """Each branch takes a target with a chance proportional to exp(value / temperature)."""
        logits = self.values * (self.generations + 1) / self.settings.temperature
        logits[np.arange(self.space.branches), self.space.owners] = -np.inf
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        # Draw how many graphs take each target, and then deal those targets out among the graphs.
        counts = self.rng.multinomial(self.settings.population, weights / weights.sum(axis=1, keepdims=True))
        targets = np.repeat(np.indices(counts.shape)[1], counts.ravel()).reshape(len(counts), -1)
        return self.rng.permuted(targets, axis=1).T

    def generation(self) -> dict[str, float]:
        settings, graphs, keys = self.settings, self.draw_graphs(), self.arena.draw_evaluations(1, self.rng)
        played = self.space.play(graphs, keys, counts=False, transitions=True)
        means = played.returns.mean(axis=1)
        best = np.argsort(-means, kind="stable")[: max(1, round(settings.best_share * len(graphs)))]
        rows = played.transitions(best[::-1])  # the best graph comes last, and so counts most
        if settings.reward == "fitness":
            rewards = ((means - means.min()) / (np.ptp(means) or 1))[rows.graph]
        else:  # with a cost for each step, graphs would learn to judge forever and never act
            rewards = rows.reward - min(0, np.median(rows.reward[rows.last]))
        rewards *= (settings.reward_scale * ~self.space.is_judgment[self.space.owners])[rows.branch]
        sarsa(self.values, rows, rewards, settings.step_size, settings.discount)
        self.generations += 1
        self.nominate(self.space.policy(graphs, best[0]), keys, played.returns[best[0]])
        return {"best_return": means.max(), "mean_return": means.mean()}
