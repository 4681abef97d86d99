"""The walk through GNP graphs, compiled. An agent's memory is its current node."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint16, uint64

from gnp_agent.rollout.lanes import Lanes
from gnp_agent.rollout.turns import count_exceeded
from gnp_gym.compiled import inline, kernel

# Where a move keeps the branch taken, whether it was a judgment's, and the lane. The node reached is below.
BRANCH_SHIFT, JUDGED_SHIFT, LANE_SHIFT, LANE_BITS = uint64(32), uint64(31), uint64(16), uint64(0x7FFF)


def node_entries(first_branches: np.ndarray, judges: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each node as the move along its first branch, with its row of `Lanes.judgments` in the low bits."""
    return (
        first_branches.astype(uint64) << BRANCH_SHIFT
        | judges.astype(uint64) << JUDGED_SHIFT
        | rows.astype(uint64)
    )


class Graphs(NamedTuple):
    """Graphs with the same nodes.

    To spare the walk a test, all nodes act alike. A processing node reads the row that is always 0,
    and a judgment's branches carry the idle action, which stands if the step ends there.
    """

    nodes: np.ndarray  # uint64 [node], from `node_entries`
    actions: np.ndarray  # uint16 [branch]
    connections: np.ndarray  # uint16 [graph, branch]
    thresholds: np.ndarray | None  # float64 [graph, node, threshold], if any judgment is continuous
    continuous: np.ndarray  # bool [node]
    judgment_cap: int


@inline
def _lane(move: uint64) -> uint64:
    return move >> LANE_SHIFT & LANE_BITS


@inline
def _move(graphs: Graphs, thresholds: Any, lanes: Lanes, agent: int, lane: Any, node: Any) -> uint64:
    entry = graphs.nodes[node]
    row = uint16(entry)
    outcome = uint64(lanes.judgments[agent][row, lane])
    if thresholds is not None:  # noqa: SIM102 - numba settles a bare test for None when it compiles
        if graphs.continuous[node]:
            outcome = uint64(
                count_exceeded(lanes.readings[agent, row, lane], thresholds[lanes.player[lane], node])
            )
    target = graphs.connections[lanes.player[lane], (entry >> BRANCH_SHIFT) + outcome]
    return entry - row + (outcome << BRANCH_SHIFT) + (uint64(lane) << LANE_SHIFT) + target


@inline
def _mark_and_sift(lanes: Lanes, moves: np.ndarray, count: Any, undecided: np.ndarray) -> np.int64:
    """Mark the branches of these moves, list those that were judgments, and return how many those are."""
    for index in range(count):
        move = moves[index]
        lanes.marks[lanes.job[_lane(move)], move >> BRANCH_SHIFT] = 1
    left = uint64(0)
    for index in range(count):
        move = moves[index]
        undecided[left] = move
        left += move >> JUDGED_SHIFT & uint64(1)
    return np.int64(left)


@kernel
def walk(graphs: Graphs, lanes: Lanes, count: int) -> None:
    """Walk each agent to its next action, and mark the branches that it transits.

    All undecided lanes advance by one node in each round, so no jump depends on where a walk ends.
    Each loop fills one array, which is much faster than filling several at once.
    """
    last_moves, undecided = lanes.wide_scratch[0], lanes.wide_scratch[1]
    for agent in range(len(lanes.memory)):
        current, actions = lanes.memory[agent], lanes.actions[agent]
        for lane in range(count):
            last_moves[lane] = _move(graphs, graphs.thresholds, lanes, agent, lane, current[lane])
        left = _mark_and_sift(lanes, last_moves, count, undecided)
        for _ in range(graphs.judgment_cap - 1):
            if left == 0:
                break
            for index in range(left):
                move = undecided[index]
                undecided[index] = _move(graphs, graphs.thresholds, lanes, agent, _lane(move), uint16(move))
            for index in range(left):
                last_moves[_lane(undecided[index])] = undecided[index]
            left = _mark_and_sift(lanes, undecided, left, undecided)
        for lane in range(count):
            actions[lane] = graphs.actions[last_moves[lane] >> BRANCH_SHIFT]
        for lane in range(count):
            current[lane] = last_moves[lane]
