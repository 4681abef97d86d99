"""Full decision trees as flat arrays: outcome `k` of node `n` leads to node `n * arity + 1 + k`."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32

from gnp_agent.envs.reader import Reader
from gnp_agent.policies.base import CompiledPolicy, Size
from gnp_agent.policies.batch import PolicyBatch, RolloutState
from gnp_agent.support.checks import require
from gnp_gym.core.compiled import kernel

MAX_DEPTH, MAX_NODES = 20, 1_000_000


class Trees(NamedTuple):
    functions: np.ndarray  # uint16 [tree, node]: a judgment's index, or at a leaf an action's
    arity: int
    depth: int


@kernel
def descend(trees: Trees, lanes: RolloutState, count: int) -> None:
    """Take each agent from the root to a leaf, and mark the nodes that it visits."""
    for agent in range(len(lanes.actions)):
        judgments = lanes.judgments[agent]
        for lane in range(count):
            functions, visited = trees.functions[lanes.policy[lane]], lanes.transited[lanes.request[lane]]
            node = uint32(0)
            visited[node] = 1
            for _ in range(trees.depth):
                node = uint32(node * trees.arity + 1 + judgments[functions[node], lane])
                visited[node] = 1
            lanes.actions[agent, lane] = functions[node]


class TreeShape:
    """The nodes of a full tree of some depth.

    The arity is the most outcomes that any judgment has. A judgment with fewer never uses its last subtrees.
    """

    def __init__(self, reader: Reader, depth: int) -> None:
        interface = reader.interface
        self.reader, self.depth, self.arity = reader, depth, int(interface.outcome_counts.max())
        require(1 <= depth <= MAX_DEPTH, f"a tree's depth is 1 to {MAX_DEPTH}, not {depth}")
        widths = [self.arity**level for level in range(depth + 1)]
        self.nodes = sum(widths)
        require(
            self.nodes <= MAX_NODES,
            f"a tree of arity {self.arity} and depth {depth} is past the limit of {MAX_NODES:,} nodes",
        )
        # How many functions each node can choose from.
        self.choices = np.full(self.nodes, len(interface.judgments))
        self.choices[-widths[-1] :] = len(interface.actions.names)

    def policy_batch(self, functions: np.ndarray) -> PolicyBatch:
        trees = Trees(functions, self.arity, self.depth)
        return PolicyBatch(self.reader, trees, descend, branches=-(-self.nodes // 64) * 64)


@dataclass(frozen=True)
class Tree:
    depth: int  # judgments from the root to a leaf
    functions: list[int]  # level after level: judgments' indices, and in the last level actions'


class TreePolicy(CompiledPolicy):
    """A decision tree that all agents share. It remembers nothing between steps.

    Args:
        reader: Turns observations into readings. Take it from a policy for the same env.
        parameters: The tree.
    """

    kind = "tree"
    Parameters = Tree
    parameters: Tree

    def __init__(self, reader: Reader, parameters: Tree) -> None:
        super().__init__(reader, parameters)
        self.shape = shape = TreeShape(reader, parameters.depth)
        functions = np.array(parameters.functions)
        require(functions.shape == (shape.nodes,), f"this tree has {shape.nodes} nodes, not {len(functions)}")
        require(
            ((functions >= 0) & (functions < shape.choices)).all(),
            "a node of the tree has a judgment or an action that does not exist",
        )
        self._functions = functions.astype(np.uint16)[None]

    @functools.cached_property
    def policy_batch(self) -> PolicyBatch:
        return self.shape.policy_batch(self._functions)

    @functools.cached_property
    def size(self) -> Size:
        """Of the tree without its repeated questions, and without the judgments that change no action."""
        judgments, functions, arity = self.interface.judgments, self.parameters.functions, self.shape.arity

        def pruned(node: int, depth: int, known: dict[int, int]) -> Any:
            """An action; or a judgment and what follows each of its outcomes."""
            function, child = functions[node], node * arity + 1
            if depth == self.shape.depth:
                return function
            if function in known:
                return pruned(child + known[function], depth + 1, known)
            outcomes = range(len(judgments[function].outcomes))
            subtrees = tuple(pruned(child + each, depth + 1, known | {function: each}) for each in outcomes)
            return (function, subtrees) if len(set(subtrees)) > 1 else subtrees[0]

        nodes = rules = numbers = 0
        waiting = [pruned(0, 0, {})]
        while waiting:
            tree, nodes = waiting.pop(), nodes + 1
            if isinstance(tree, tuple):
                judgment, subtrees = judgments[tree[0]], tree[1]
                waiting += set(subtrees)  # outcomes with equal subtrees read as one branch
                if judgment.thresholds or judgment.ordered:
                    numbers += sum(before != after for before, after in itertools.pairwise(subtrees))
            else:
                rules += 1
        return Size(nodes, rules, numbers)
