"""The public way to make and play many GNP graphs at once, as arrays."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gnp_agent.algorithms.arena import Arena, all_requests
from gnp_agent.algorithms.base import check_size
from gnp_agent.algorithms.gnp.episodes import Episodes, TransitionLog, Transitions
from gnp_agent.envs.calibration import DEFAULT_BINS, MAX_BINS, reader_for
from gnp_agent.envs.factory import EnvSource
from gnp_agent.envs.interface import JudgmentFunctions
from gnp_agent.envs.spaces import check_custom
from gnp_agent.policies.batch import EpisodeResults, PolicyBatch
from gnp_agent.policies.graph.nodes import MAX_JUDGMENT_CAP, MAX_NODES, Genes, Nodes
from gnp_agent.policies.graph.policy import GraphPolicy
from gnp_agent.rollout.task import Task
from gnp_agent.support.checks import require
from gnp_gym.core.checks import whole_number

Graphs = np.ndarray | Genes


class GraphSpace:
    """All the graphs on one set of nodes. A graph is a row of numbers: the node that each branch leads to.

    The nodes are in the paper's layout: the judgments in rotation, then the actions in rotation.

    Args:
        arena: Where the graphs play: an algorithm's `self.arena`. Outside `train`, use `for_env`.
        nodes_per_function: How many nodes ask each judgment, and how many take each action.
        judgment_cap: The most judgments in one step. By default the env's own, or two for each judgment.
        self_loops: Whether a random branch may lead to its own node.
        first_functions: The functions of nodes that come before the layout's, and count towards them.

    Attributes:
        nodes: The number of nodes.
        branches: The number of branches. They are numbered node after node.
        names: Each node's judgment or action, in words.
        is_judgment: For each node, whether it judges.
        first_branch: For each node, its first branch. Outcome `k` of a judgment takes the `k`th after that.
        owners: For each branch, its node.
    """

    def __init__(
        self,
        arena: Arena,
        nodes_per_function: int = 5,
        judgment_cap: int | None = None,
        *,
        self_loops: bool = True,
        first_functions: Sequence[int] = (),
    ) -> None:
        require(
            isinstance(arena, Arena),
            "GraphSpace takes an algorithm's arena. For an env, use GraphSpace.for_env",
        )
        whole_number("nodes_per_function", nodes_per_function, 1, MAX_NODES)
        if judgment_cap is not None:
            whole_number("judgment_cap", judgment_cap, 1, MAX_JUDGMENT_CAP)
        layout = Nodes.evenly(arena.reader, nodes_per_function, judgment_cap)
        if first_functions:
            spare = layout.functions.tolist()
            for function in first_functions:
                if function in spare:
                    spare.remove(function)
            layout = Nodes(arena.reader, [*first_functions, *spare], layout.judgment_cap)
        self.arena, self.layout, self.self_loops = arena, layout, self_loops
        self.nodes, self.branches = layout.count, layout.branches
        self.is_judgment, self.first_branch, self.owners = layout.judges, layout.first_branch, layout.owner
        self._last_policy: tuple[list[bytes], GraphPolicy] | None = None

    @staticmethod
    @contextlib.contextmanager
    def for_env(
        env: EnvSource,
        env_kwargs: Mapping[str, Any] | None = None,
        *,
        nodes_per_function: int = 5,
        judgment_cap: int | None = None,
        self_loops: bool = True,
        workers: int = 1,
        judgments: JudgmentFunctions | None = None,
        bins: int = DEFAULT_BINS,
    ) -> "Iterator[GraphSpace]":
        """A space with no budget, for a `with` block, which closes its envs at the end.

        `env`, `env_kwargs`, `workers`, `judgments` and `bins` are as in `train`, and the rest as above.
        """
        check_custom(judgments)
        with Task(env, env_kwargs, whole_number("workers", workers, 1, 1024)) as task:
            reader, *_ = reader_for(task, judgments, whole_number("bins", bins, 2, MAX_BINS))
            yield GraphSpace(Arena(task, reader), nodes_per_function, judgment_cap, self_loops=self_loops)

    @property
    def names(self) -> list[str]:
        policy = GraphPolicy.of(self.layout, self.layout.genes(np.zeros((1, self.branches))), 0)
        return [node.title(self.arena.interface) for node in policy.node_list]

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` random graphs, as `[graph, branch]`."""
        check_size(count * self.branches)
        return self.random_targets(np.tile(np.arange(self.branches), (count, 1)), rng)

    def random_targets(self, branches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random node for each of these branches to lead to."""
        if self.self_loops:
            return rng.integers(self.nodes, size=np.shape(branches))
        targets = rng.integers(self.nodes - 1, size=np.shape(branches))
        return targets + (targets >= self.owners[branches])

    def genes(self, graphs: Graphs) -> Genes:
        """These graphs, checked, with the other genes beside their `connections`.

        An array of connections gets the defaults: `starts[graph]` is node 0, `thresholds[graph, node]` are
        those from the env's calibration, and `values[graph, node]` are the listed continuous actions.
        """
        connections = np.asarray(graphs.connections if isinstance(graphs, Genes) else graphs)
        require(
            connections.shape[1:] == (self.branches,) and len(connections),
            f"graphs are an array of the shape [graph, {self.branches}], not {list(connections.shape)}",
        )
        require(connections.dtype.kind in "iu", f"graphs hold whole numbers, not {connections.dtype}")
        low, high = connections.min() if connections.dtype.kind == "i" else 0, connections.max()
        if low < 0 or high >= self.nodes:
            wrong = low if low < 0 else high
            raise ValueError(f"a branch leads to node {wrong}, and the nodes are 0 to {self.nodes - 1}")
        if not isinstance(graphs, Genes):
            return self.layout.genes(connections)
        starts = np.asarray(graphs.starts)
        require(
            starts.shape == connections.shape[:1]
            and starts.dtype.kind in "iu"
            and starts.min() >= 0
            and starts.max() < self.nodes,
            f"each graph needs one start, from 0 to {self.nodes - 1}",
        )
        genes = graphs._replace(
            connections=np.ascontiguousarray(connections, np.uint16),
            starts=np.ascontiguousarray(starts, np.uint16),
        )
        if self.layout.has_numbers:
            self.layout.check(genes)
            require(
                all(array is None or np.isfinite(array).all() for array in genes),
                "a threshold or an action's value is not finite",
            )
        return genes

    def play(
        self, graphs: Graphs, keys: np.ndarray, *, counts: bool = True, transitions: bool = False
    ) -> Episodes:
        """Play each graph in each episode, and charge the arena's budget.

        Args:
            graphs: `[graph, branch]`, or what `genes` gives.
            keys: The episodes, from `arena.draw` or `arena.draw_evaluations`.
            counts: Whether to count each branch's transits. Playing is faster without.
            transitions: Whether to let `Episodes.transitions` give the transitions in order.
        """
        genes, keys = self.genes(graphs), np.asarray(keys)
        limit = self.arena.listed_episodes or 2**64
        require(
            keys.ndim == 1
            and len(keys)
            and keys.dtype.kind in "iu"
            and 0 <= int(keys.min()) <= int(keys.max()) < limit,
            f"keys are a list of whole numbers from 0 to {limit - 1}: take them from arena.draw_evaluations",
        )
        shape = len(genes.connections), len(keys)
        check_size(shape[0] * shape[1] * self.branches)
        keys, read_transitions = keys.astype(np.uint64), None
        if transitions and not self.arena.deterministic:
            results, log = self._play_logged(genes, keys, counts)
            read_transitions = log.read
        else:
            results = self.arena.play(self.policy_batch(genes, counts=counts), keys, all_requests(*shape))
            if transitions:
                read_transitions = functools.partial(self._replay, genes.take(range(shape[0])), keys)
        return Episodes(
            returns=results.returns.reshape(shape),
            lengths=results.steps.reshape(shape),
            terminated=results.terminated.reshape(shape),
            tallies=results.tally.reshape(shape),
            transited=results.transited.view(bool).reshape(*shape, -1)[..., : self.branches],
            transits=results.statistics.reshape(*shape, -1).astype(int) if counts else None,
            _read_transitions=read_transitions,
        )

    def _play_logged(
        self, genes: Genes, keys: np.ndarray, counts: bool
    ) -> tuple[EpisodeResults, TransitionLog]:
        log = TransitionLog(self.layout, genes, len(keys), self.arena.step_limit)
        requests = all_requests(len(genes.connections), len(keys))
        results = self.arena.play(self.policy_batch(genes, counts=counts, log=log), keys, requests)
        log.finish(results.steps)
        return results, log

    def _replay(self, genes: Genes, keys: np.ndarray, graphs: np.ndarray) -> Transitions:
        """Where episodes repeat exactly, only the graphs that are asked for need the slower, logged play."""
        results, log = self._play_logged(genes.take(graphs), keys, counts=False)
        self.arena.charge(-len(results.steps), -results.steps.sum())  # they were paid for when first played
        rows = log.read(np.arange(len(graphs)))
        return rows._replace(graph=graphs[rows.graph])

    def policy_batch(
        self, genes: Genes, *, counts: bool = False, log: TransitionLog | None = None
    ) -> PolicyBatch:
        """Checked genes, as the rollouts take them. With nothing to record, they get the fastest walk."""
        policies = self.layout.policy_batch(genes)
        if not counts and not log:
            return policies
        log = log or TransitionLog(self.layout, genes, 0, 0)
        return dataclasses.replace(
            policies,
            data=policies.data._replace(recording=log.recording),
            statistics_size=self.branches if counts else 0,
            learn=log.after_step,
        )

    def policy(self, graphs: Graphs, index: int = 0) -> GraphPolicy:
        """One graph as a policy, to evaluate, explain or save.

        Args:
            graphs: One graph, or many as `play` takes them.
            index: Which of them.
        """
        genes = (
            graphs.take([index]) if isinstance(graphs, Genes) else self.genes(np.atleast_2d(graphs)[[index]])
        )
        content = [array.tobytes() for array in genes if array is not None]
        # The same graph gives the same object, so that it is scored only once.
        if not self._last_policy or self._last_policy[0] != content:
            self._last_policy = content, GraphPolicy.of(self.layout, self.genes(genes), 0)
        return self._last_policy[1]
