"""What `GraphSpace.play` gives: how each graph did in each episode, and on request its transitions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gnp_agent.policies.batch import RolloutState, learn_nothing
from gnp_agent.policies.graph.nodes import Genes, Nodes
from gnp_agent.policies.graph.recording import NO_BRANCH, Recording
from gnp_agent.support.checks import require
from gnp_gym.core.compiled import inline, kernel

# The log takes at most 1 GB. The system gives it memory only for the steps that are played.
MAX_LOG_ENTRIES = 2**28


class Transitions(NamedTuple):
    """One row for each branch that an agent followed: by graph, then episode, then agent, then time."""

    graph: np.ndarray
    episode: np.ndarray  # its place among the keys
    agent: np.ndarray
    step: np.ndarray
    branch: np.ndarray
    target: np.ndarray  # the node that the branch led to
    reward: np.ndarray  # the env's reward for the step, on the step's last row; 0 on its other rows
    last: np.ndarray  # whether this is the agent's last row of the episode


@inline
def _log_rewards(graphs: Any, lanes: RolloutState, count: int) -> None:
    rewards, step = graphs.recording.rewards, lanes.steps[0] - 1
    if step < len(rewards):
        for lane in range(count):
            rewards[step, lanes.request[lane]] = lanes.rewards[lane]


@inline
def _walk_length(recording: Recording, step: int, agent: int, request: int) -> int:
    """The number of branches that an agent followed in one step."""
    for depth in range(recording.log.shape[2]):
        entry = recording.log[step, agent, depth, request]
        if entry == NO_BRANCH:
            return depth
        if not recording.judging[entry - 1]:
            return depth + 1
    return int(recording.log.shape[2])


@kernel
def _list_transitions(
    recording: Recording, connections: np.ndarray, graphs: np.ndarray, lengths: np.ndarray, rows: Transitions
) -> int:
    """Fill `rows`, which have room for the longest walk in each step. Returns how many were needed."""
    episodes, count = lengths.shape[1], 0
    for graph in graphs:
        for episode in range(episodes):
            request = graph * episodes + episode
            for agent in range(recording.log.shape[1]):
                first = count
                for step in range(lengths[graph, episode]):
                    length = _walk_length(recording, step, agent, request)
                    for depth in range(length):
                        branch = recording.log[step, agent, depth, request] - 1
                        rows.graph[count], rows.episode[count], rows.agent[count] = graph, episode, agent
                        rows.step[count], rows.branch[count] = step, branch
                        rows.target[count] = connections[graph, branch]
                        rows.reward[count] = recording.rewards[step, request] if depth == length - 1 else 0.0
                        rows.last[count] = False
                        count += 1
                if count > first:
                    rows.last[count - 1] = True
    return count


class TransitionLog:
    """Room for every transition of some graphs, in `episodes` episodes each of up to `step_limit` steps."""

    def __init__(self, layout: Nodes, genes: Genes, episodes: int, step_limit: int) -> None:
        self._connections, requests = genes.connections.copy(), len(genes.connections) * episodes
        each_step = (layout.reader.interface.agents, layout.judgment_cap, requests)
        steps = min(step_limit, MAX_LOG_ENTRIES // max(1, int(np.prod(each_step)) + 2 * requests))
        self.recording = Recording(
            layout.judges[layout.owner], np.zeros((steps, *each_step), np.uint32), np.zeros((steps, requests))
        )
        # Given a function to call after each step, a rollout skips no cycles and uses no other process.
        self.after_step = _log_rewards if step_limit else learn_nothing

    def finish(self, lengths: np.ndarray) -> None:
        """Note how many steps each episode took, and check that the log had room for them."""
        room, self._lengths = len(self.recording.log), lengths.reshape(len(self._connections), -1).copy()
        require(
            lengths.max() <= room,
            f"an episode took {lengths.max():,} steps, and with {len(lengths):,} episodes at once there is "
            f"room for the transitions of {room:,}: play fewer graphs at once, or set max_episode_steps",
        )

    def read(self, graphs: np.ndarray) -> Transitions:
        _, agents, rounds, _ = self.recording.log.shape
        room = int(self._lengths[graphs].sum()) * agents * rounds
        rows = Transitions._make([*np.empty((6, room), np.int32), np.empty(room), np.empty(room, bool)])
        count = _list_transitions(self.recording, self._connections, graphs, self._lengths, rows)
        return Transitions._make(column[:count] for column in rows)


@dataclass(frozen=True, eq=False)
class Episodes:
    """How each graph did in each episode. All arrays begin with `[graph, episode]`."""

    returns: np.ndarray
    lengths: np.ndarray  # in steps
    terminated: np.ndarray  # whether the episode ended by itself, and not at its step limit
    tallies: np.ndarray  # the env's own count, such as tiles dropped; 0 where it has none
    transited: np.ndarray  # bool [graph, episode, branch]: whether any agent followed the branch
    transits: np.ndarray | None  # [graph, episode, branch]: how often; None after `counts=False`
    _read_transitions: Callable[[np.ndarray], Transitions] | None = field(repr=False)

    def transitions(self, graphs: Any = slice(None)) -> Transitions:
        """The transitions in order, if `play` was given `transitions=True`.

        Args:
            graphs: An index, or indices in the order wanted. By default, all.
        """
        if self._read_transitions is None:
            raise ValueError("these episodes kept no transitions: play them with transitions=True")
        chosen = np.arange(len(self.returns))[graphs].ravel()
        require(len(chosen), "no graph was chosen")
        return self._read_transitions(chosen)
