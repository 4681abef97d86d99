"""The rules of the mazes, compiled, over a batch of episodes.

Each episode has a lane: one row of `boards` and one column of `pieces`. The ground never changes, so what
an agent sees of it and where a move leads come from tables. Boards matter only where agents can meet: then
each agent stands on its board as an obstacle.
"""

from typing import NamedTuple

import numpy as np
from numpy import int32, uint32, uint64

from gnp_gym.core.compiled import inline, kernel
from gnp_gym.core.randomness import draw_below

FLOOR, OBSTACLE, GOAL = range(3)
# (row, column) of each move: north first, clockwise.
MOVES = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))
OUTSIDE = -1  # the cell of an agent that has left

# The rows of `pieces`: how many agents have left, then each agent's cell.
ARRIVED, FIRST_AGENT = range(2)
VIEW_BITS = 4  # of each neighbour in a view


class Batch(NamedTuple):
    """Episodes of one maze. `boards` and `pieces` are their whole state."""

    boards: np.ndarray  # uint8 [lane, cell]: row after row, then one obstacle for all that is off the grid
    pieces: np.ndarray  # int32 [row, lane]
    earnings: np.ndarray  # int32 [agent, lane]: -1 for an agent that was inside during the last step
    scratch: np.ndarray  # int32 [lane]
    neighbours: np.ndarray  # uint32 [cell, move]
    # These two have a first row for OUTSIDE, so a cell's row is `cell - OUTSIDE`.
    views: np.ndarray  # int32 [cell]: the ground of the eight neighbours, with north in the lowest bits
    destinations: np.ndarray  # int32 [cell, move]: the same cell if an obstacle blocks, OUTSIDE at a goal


class Layouts(NamedTuple):
    """What episodes start from."""

    board: np.ndarray  # uint8 [cell]
    floor: np.ndarray  # int64: the floor cells, in row-major order


def ground_tables(
    board: np.ndarray, kinds: np.ndarray, neighbours: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A batch's `views` and `destinations`. `kinds` is the board with no second obstacle or goal."""
    seen = np.vstack([np.full(len(MOVES), GOAL), board[neighbours]])
    views = (seen << VIEW_BITS * np.arange(len(MOVES))).sum(axis=1)
    found, here = kinds[neighbours], np.arange(len(neighbours))[:, None]
    destinations = np.where(found == GOAL, OUTSIDE, np.where(found == FLOOR, neighbours, here))
    return views.astype(np.int32), np.vstack([np.full(len(MOVES), OUTSIDE), destinations]).astype(np.int32)


@inline
def _see_other_agents(batch: Batch, count: int, cells: np.ndarray, seen: np.ndarray) -> None:
    for lane in range(count):
        if cells[lane] != OUTSIDE:
            here = uint32(cells[lane])
            for move in range(len(MOVES)):
                # In a narrow maze that wraps, a cell is its own neighbour.
                there = batch.neighbours[here, move]
                seen[move, lane] = FLOOR if there == here else batch.boards[lane, there]


@kernel
def observe(batch: Batch, count: int, judgments: np.ndarray) -> None:
    """Fill `judgments[agent, :8, lane]` for the first `count` lanes."""
    views = batch.scratch
    for agent in range(len(judgments)):
        cells = batch.pieces[FIRST_AGENT + agent]
        for lane in range(count):
            views[lane] = batch.views[uint32(cells[lane] - OUTSIDE)]
        for move in range(len(MOVES)):
            seen = judgments[agent, move]
            for lane in range(count):
                seen[lane] = int32(views[lane] >> VIEW_BITS * move) & (1 << VIEW_BITS) - 1
        if len(judgments) > 1:
            _see_other_agents(batch, count, cells, judgments[agent])


@inline
def _meet_other_agents(boards: np.ndarray, count: int, cells: np.ndarray, targets: np.ndarray) -> None:
    """Stop the agent where another stands on its target, and move it on the boards."""
    for lane in range(count):
        here, there = cells[lane], targets[lane]
        if here != OUTSIDE:
            boards[lane, uint32(here)] = FLOOR
        if there != OUTSIDE:
            targets[lane] = there = there if boards[lane, uint32(there)] == FLOOR else here
            boards[lane, uint32(there)] = OBSTACLE


@kernel
def step(batch: Batch, count: int, actions: np.ndarray, rewards: np.ndarray, terminated: np.ndarray) -> None:
    """Play `actions[agent, lane]` in the first `count` lanes."""
    arrived, targets, agents = batch.pieces[ARRIVED], batch.scratch, len(actions)
    for lane in range(count):
        rewards[lane] = int32(arrived[lane] - agents)
    for agent in range(agents):
        cells, earnings, moves = batch.pieces[FIRST_AGENT + agent], batch.earnings[agent], actions[agent]
        for lane in range(count):
            targets[lane] = batch.destinations[uint32(cells[lane] - OUTSIDE), moves[lane]]
        if agents > 1:
            _meet_other_agents(batch.boards, count, cells, targets)
        for lane in range(count):
            earnings[lane] = 0 if cells[lane] == OUTSIDE else -1
        for lane in range(count):
            arrived[lane] -= earnings[lane] * (targets[lane] == OUTSIDE)
        for lane in range(count):
            cells[lane] = targets[lane]
    for lane in range(count):
        terminated[lane] = arrived[lane] == agents


@kernel
def start(batch: Batch, layouts: Layouts, lanes: np.ndarray, keys: np.ndarray) -> None:
    """Begin the episode `keys[i]` in `lanes[i]`. Key k puts agent 0 on floor cell k, modulo their number."""
    floor = layouts.floor
    for index in range(len(lanes)):
        lane, stream = lanes[index], keys[index]
        board = batch.boards[lane]
        for cell in range(len(board)):
            board[cell] = layouts.board[cell]
        batch.pieces[ARRIVED, lane] = 0
        choice = np.int64(stream % uint64(len(floor)))
        for row in range(FIRST_AGENT, len(batch.pieces)):
            # This loop ends, since the game has checked that all agents fit.
            while board[floor[choice]] != FLOOR:
                stream, choice = draw_below(stream, len(floor))  # type: ignore[assignment]
            if len(batch.earnings) > 1:
                board[floor[choice]] = OBSTACLE
            batch.pieces[row, lane] = floor[choice]


@kernel
def locate(batch: Batch, cells: np.ndarray, headings: np.ndarray) -> None:
    """Fill `cells[agent, lane]`. Agents in a maze have no heading."""
    for agent in range(len(cells)):
        for lane in range(len(batch.boards)):
            cells[agent, lane], headings[agent, lane] = batch.pieces[FIRST_AGENT + agent, lane], 0
