"""One generation of mutation: choose parents, mutate them, race the children, and select."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gnp_agent.algorithms.arena import Arena, all_requests
from gnp_agent.algorithms.base import check_size
from gnp_agent.algorithms.branch_sets import sizes
from gnp_agent.algorithms.plus.archive import Archive
from gnp_agent.algorithms.plus.graphs import Blueprint, rounded
from gnp_agent.algorithms.plus.mutation import training_cases
from gnp_agent.algorithms.plus.mutation.breeding import Breeder, Offspring
from gnp_agent.algorithms.plus.mutation.comparisons import comparing, with_weights
from gnp_agent.algorithms.plus.mutation.population import (
    FEWEST_NODES,
    EpisodeRecords,
    blueprint_of,
    genes_of,
    joined,
    layer_branches,
    tidy,
    usual_nodes,
)
from gnp_agent.algorithms.plus.mutation.racing import Race
from gnp_agent.algorithms.plus.mutation.selection import lexicase, ranked, weak_episodes
from gnp_agent.algorithms.plus.mutation.targets import TALLIES, hashes
from gnp_agent.algorithms.plus.proposer import LATE, Proposer
from gnp_agent.algorithms.plus.settings import PlusSettings
from gnp_agent.policies.batch import PolicyBatch
from gnp_agent.policies.graph.nodes import Genes, Nodes
from gnp_agent.policies.graph.policy import Graph, GraphPolicy
from gnp_agent.policies.graph.sampling import reservoir
from gnp_agent.support.checks import require
from gnp_gym.core.randomness import new_stream

MOST_BRANCHES = 20_000  # a larger graph is not taken in from another proposer
# A generation has one child for this many episodes spent: small steps first, and large batches later.
EPISODES_PER_CHILD, FEWEST_CHILDREN = 150, 60
MOST_OFFSPRING_BRANCHES = 500_000  # so that the children stay in the processor's caches
EPISODES_PER_RULE = 4  # in the sample of a graph that comes from another proposer
LEADER_SHARE = 0.5  # of the children
# With all episodes at hand, graphs first solve them and then shrink. Parsimony is full after these rounds,
FULL_PARSIMONY_ROUNDS, FULL_PARSIMONY_PROGRESS = 120_000, 0.4  # or after this share of the budget
LEXICASE_PARSIMONY = 3.0  # times that of the ranking
# A population is given up after this many rounds of all episodes with no gain, if that is half its life.
PATIENCE, TABULAR_PATIENCE = 10_000, 500
OFFER_GAP, LONGEST_OFFER_GAP = 0.15, 30_000  # on a sample: a share of the episodes so far, and episodes


class Fitness(NamedTuple):
    """Of one graph."""

    wins: int = -1  # the episodes that it ends in the way that pays
    total: float = -np.inf  # of its returns
    size: int = 0  # its transited branches

    def merit(self, parsimony: float) -> tuple[int, float, int]:
        """Episodes won come first, so that parsimony never loses an episode."""
        return self.wins, self.total - parsimony * self.size, -self.size


@dataclass
class Population:
    genes: Genes  # the leader comes first
    keys: np.ndarray
    records: EpisodeRecords
    born: int  # times are in the proposer's own episodes
    improved: int
    best: Fitness = field(default_factory=Fitness)


@dataclass
class MutatorState:
    nodes_per_function: int
    judgment_cap: int
    population: Population | None = None
    immigrants: list[Graph] = field(default_factory=list)  # they join the population in the next turn
    spent: int = 0  # episodes
    longest: int = 1  # the most steps that an episode of its population has taken
    least_sample: int = 0  # a large graph that came from elsewhere needs this many episodes to be judged on
    gains_seen: int = 0  # the archive's
    next_offer: int = 0  # in episodes spent
    offered: Fitness = field(default_factory=Fitness)  # the best of all populations so far
    met: np.ndarray = field(default_factory=lambda: np.zeros(TALLIES, bool))  # observations, by their hashes
    tried: np.ndarray = field(default_factory=lambda: np.zeros(TALLIES))  # how often each target was
    baseline: float | None = None  # the first graphs' mean return
    ending_pays: bool = True  # terminated episodes have the higher returns
    parsimony: float = 0.0  # the price of a transited branch, in return
    top_parsimony: float = 0.0
    credit: float = 0.0  # episodes set aside for turning the sample over


class Mutator(Proposer):
    """Makes small changes to what a weak episode transited, and races them against their parents."""

    name = "mutation"
    state: MutatorState

    def __init__(
        self, arena: Arena, archive: Archive, settings: PlusSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(arena, archive, settings, rng)
        # On all episodes, it also waits for as long as its first population would take.
        self.delay = LATE + settings.population * archive.least_cost * archive.complete
        # Compiled games read their own judgments, so they have no comparisons.
        self._reader = (
            comparing(arena.reader) if settings.weights and not arena.deterministic else arena.reader
        )
        self._layer, usual = layer_branches(self._reader.interface), usual_nodes(self._reader.interface)
        most_judgments = settings.judgment_cap or self.interface.judgment_cap
        self.state = MutatorState(settings.nodes_per_function or usual, most_judgments + 1)
        self._lay_out()
        check_size(settings.population * self.nodes.branches * training_cases.most_episodes(arena))

    def _lay_out(self) -> None:
        self.nodes = Nodes.evenly(self._reader, self.state.nodes_per_function, self.state.judgment_cap)
        self.breeder = Breeder(self.nodes, self.settings, self.rng)

    @property
    def tabular(self) -> bool:
        """Whether a graph could give each observation a branch. Then there is nothing to generalise."""
        return (
            bool(np.count_nonzero(self.state.met) <= self.nodes.branches) and not self.nodes.continuous.any()
        )

    @property
    def patience(self) -> int:
        """The episodes that a population may spend with no gain."""
        rounds = TABULAR_PATIENCE if self.tabular else PATIENCE
        return rounds * (self.archive.least_cost if self.archive.complete else training_cases.FEWEST_SAMPLED)

    @property
    def least_cost(self) -> int:
        """A generation shrinks to fit what is left."""
        population = self.state.population
        return len(population.keys) if population else self._first_cost(2)

    @property
    def left(self) -> int:
        """Many mutants fail, and so play far longer than the champion."""
        return min(self.archive.left, self.arena.steps_left // self.state.longest)

    def _first_cost(self, graphs: int) -> int:
        complete, racing = self.archive.complete, self.archive.least_cost
        return graphs * racing if complete else graphs * training_cases.FEWEST_SAMPLED + racing

    def turn(self) -> None:
        state, archive, before = self.state, self.archive.state, self.arena.spent
        if state.gains_seen != archive.gains and archive.champion.source != self.name:
            state.immigrants.append(archive.champion.graph)
            if not self.archive.complete and self.archive.policy(archive.champion).genes.sums is None:
                state.least_sample = min(
                    EPISODES_PER_RULE * archive.champion.size, training_cases.MOST_SAMPLED
                )
        state.gains_seen = archive.gains
        if state.population is None or self._stagnates(state.population):
            self._start_population()
        elif not self._admit(state.population):
            self._evolve(state.population)
            if not self.archive.complete:
                self._turn_over(state.population, self.arena.spent - before)
        state.spent += self.arena.spent - before
        assert state.population
        self._offer(state.population)

    def check_state(self) -> None:
        state, population = self.state, self.state.population
        require(
            state.nodes_per_function * self._layer <= 10**6
            and state.met.shape == state.tried.shape == (TALLIES,)
            and state.met.dtype == bool
            and state.longest > 0,
            "its mutation state has the wrong size",
        )
        self._lay_out()
        if population:
            like = self.breeder.initial_population(0, np.random.default_rng(0))
            require(
                all(
                    saved.dtype == new.dtype and saved.shape[1:] == new.shape[1:]
                    for saved, new in zip(population.genes[:4], like[:4], strict=True)
                )
                and population.keys.dtype == np.uint64,
                "its graphs have the wrong size",
            )
            self.nodes.check(population.genes)
            population.records.check(self.nodes, len(population.genes.starts), len(population.keys))
            require(
                not self.archive.complete or np.array_equal(population.keys, self.archive.state.keys),
                "its episodes are not those of the env",
            )

    def _policy_batch(self, genes: Genes) -> PolicyBatch:
        return self.nodes.policy_batch(
            genes, reservoir(self.arena.step_limit, self.interface.agents, self.rng)
        )

    def _play_all(self, genes: Genes, keys: np.ndarray) -> EpisodeRecords:
        shape = (len(genes.starts), len(keys))
        results = self.arena.play(self._policy_batch(genes), keys, all_requests(*shape))
        self.state.longest = max(self.state.longest, int(results.steps.max()))
        return EpisodeRecords.of(results, *shape)

    def _start_population(self) -> None:
        state, keys = self.state, training_cases.first_keys(self.arena, self.rng)
        # The first two graphs show how many more the budget allows.
        genes = self.breeder.initial_population(2, self.rng)
        records = self._play_all(genes, keys)
        if (more := min(self.settings.population - 2, (self.left - self._first_cost(0)) // len(keys))) > 0:
            others = self.breeder.initial_population(more, self.rng)
            genes, records = joined(genes, others), joined(records, self._play_all(others, keys))
        state.population = Population(genes, keys, records, state.spent, state.spent)
        if state.baseline is None:
            state.baseline = float(state.population.records.returns.mean())
        self._select(state.population)

    def _admit(self, population: Population) -> bool:
        """Play the next immigrant that has no weights, and return whether there was one."""
        state, reader = self.state, self.arena.reader
        while state.immigrants:
            policy = GraphPolicy(reader, state.immigrants.pop())
            blueprint = Blueprint.of(policy).simplified()
            needed = max(Counter(node.function(self.interface) for node in blueprint.nodes).values())
            most_nodes = self.settings.nodes_per_function or MOST_BRANCHES // self._layer
            if policy.genes.sums is not None or needed > most_nodes:
                continue
            nodes, cap = min(needed + FEWEST_NODES, most_nodes), int(blueprint.depth()) + 1
            missing = min(state.least_sample, self.left) - len(population.keys)
            if nodes > state.nodes_per_function or cap > state.judgment_cap or missing > 0:
                population.keys = np.append(population.keys, self.arena.draw(max(0, missing), self.rng))
                state.nodes_per_function = max(nodes, state.nodes_per_function)
                state.judgment_cap = max(cap, state.judgment_cap)
                self._lay_out()
                population.genes = genes_of(blueprint, self.nodes, self.breeder.roles)
                population.records = self._play_all(population.genes, population.keys)
            else:
                genes = genes_of(blueprint, self.nodes, self.breeder.roles)
                population.records = joined(population.records, self._play_all(genes, population.keys))
                population.genes = joined(population.genes, genes)
            self._select(population)
            return True
        return False

    def _stagnates(self, population: Population) -> bool:
        patience = max(self.patience, population.improved - population.born)
        possible = self.archive.complete and self.left >= self._first_cost(self.settings.population)
        return self.settings.restarts and possible and self.state.spent - population.improved > patience

    def _evolve(self, population: Population) -> None:
        if self.tabular:
            self.state.met[hashes(population.records.situations) % TALLIES] = True
        race = Race(
            self.arena,
            self.left,
            self._policy_batch,
            population.keys,
            population.genes,
            population.records,
            parsimony=self.state.parsimony,
            complete=self.archive.complete,
            tabular=self.tabular,
            culls=self.settings.racing,
            rng=self.rng,
        )
        if finishers := race.run(self.offspring(population)):
            population.genes = joined(population.genes, finishers[0])
            population.records = joined(population.records, finishers[1])
            self._select(population)

    def _scores(self, population: Population, size: np.ndarray) -> np.ndarray:
        """`[graph, episode]`, for lexicase selection."""
        penalties = LEXICASE_PARSIMONY * self.state.parsimony * size / len(population.keys)
        return population.records.returns - penalties[:, None]

    def offspring(self, population: Population) -> Offspring:
        state, rng, settings, records = self.state, self.rng, self.settings, population.records
        wanted = min(
            (state.spent - population.born) // EPISODES_PER_CHILD,
            MOST_OFFSPRING_BRANCHES // self.nodes.branches,
        )
        count = max(1, min(max(wanted, FEWEST_CHILDREN), self.left - len(population.keys) + 1))
        if settings.lexicase:
            parents = lexicase(self._scores(population, sizes(records.unions())), count, new_stream(rng))
        else:
            parents = rng.integers(len(records.returns), size=count)
        parents[rng.random(count) < LEADER_SHARE] = 0
        # Without focus all returns count as equal, so all episodes are equally weak.
        focus = weak_episodes(records.returns * settings.focus, parents, rng)
        return self.breeder.children(
            population.genes, records, parents, focus, state.tried if self.tabular else None
        )

    def _select(self, population: Population) -> None:
        """Keep the leader, in first place, and others that excel somewhere."""
        state, settings, returns = self.state, self.settings, population.records.returns
        size, gain = sizes(population.records.unions()), returns.mean(axis=1).max() - state.baseline
        state.parsimony = 0.0 if self.tabular else settings.branch_price * max(0.0, float(gain))
        if self.archive.complete:
            rounds = state.spent / len(population.keys)
            state.parsimony *= (
                min(1.0, max(rounds / FULL_PARSIMONY_ROUNDS, self.arena.progress / FULL_PARSIMONY_PROGRESS))
                ** 2
            )
        state.top_parsimony = max(state.top_parsimony, state.parsimony)
        order = ranked(returns, self._wins(population.records), size, state.parsimony)
        if settings.lexicase and len(order) > settings.population:
            scores = self._scores(population, size)[order[1:]]
            others = lexicase(scores, settings.population - 1, new_stream(self.rng), once=True)
            order = np.append(order[0], order[1:][np.sort(others)])
        order = order[: settings.population]
        population.genes, population.records = population.genes.take(order), population.records.take(order)

    def _wins(self, records: EpisodeRecords) -> np.ndarray:
        """The episodes that each graph won. Returns show whether to terminate is to win or to lose."""
        returns, terminated = records.returns, records.terminated
        if terminated.any() and not terminated.all():
            self.state.ending_pays = bool(returns[terminated].mean() > returns[~terminated].mean())
        return (terminated == self.state.ending_pays).sum(axis=1) * self.archive.complete

    def _offer(self, population: Population) -> None:
        """On all episodes, offer each new best with its returns. On a sample, the leader now and then."""
        state, archive, records, best = self.state, self.archive, population.records, 0
        if archive.complete:
            columns = (self._wins(records), records.returns.sum(axis=1), sizes(records.unions()))
            fitness = [*map(Fitness, *(column.tolist() for column in columns))]
            if fitness[0].merit(state.parsimony) > population.best.merit(state.parsimony):
                population.best, population.improved = fitness[0], state.spent
            best = max(range(len(fitness)), key=lambda graph: fitness[graph].merit(state.top_parsimony))
            if fitness[best].merit(state.top_parsimony) <= state.offered.merit(state.top_parsimony):
                return
            state.offered = fitness[best]
        elif state.spent < state.next_offer:
            return
        state.next_offer = state.spent + min(int(OFFER_GAP * state.spent), LONGEST_OFFER_GAP)
        genes = population.genes.take([best])
        in_use = tidy(self.nodes, genes, records.take([best]).unions())[0]
        blueprint = with_weights(blueprint_of(self.nodes, genes, 0, in_use), self._reader)
        if not archive.complete:  # then the archive plays it anew
            blueprint.nodes = [rounded(node, self.interface) for node in blueprint.nodes]
        entry = archive.entry(blueprint, self.name)
        if archive.complete:
            entry.returns = records.returns[best]
        archive.offer(entry, revises=self.revises, vouched=archive.complete)

    def _turn_over(self, population: Population, spent_on_children: int) -> None:
        """Play the population in new episodes, which take the places of the oldest."""
        state, graphs = self.state, len(population.genes.starts)
        state.credit += training_cases.TURNOVER * spent_on_children
        wanted, affordable = (
            max(state.least_sample, training_cases.sample_size(state.spent)),
            int(min(state.credit, self.left)) // graphs,
        )
        if affordable:
            state.credit -= affordable * graphs
            keys = self.arena.draw(min(affordable, wanted), self.rng)
            kept = np.arange(max(0, len(population.keys) + len(keys) - wanted), len(population.keys))
            played = self._play_all(population.genes, keys)
            population.records = joined(population.records.take(kept, axis=1), played, axis=1)
            population.keys = np.concatenate([population.keys[kept], keys])
            self._select(population)
