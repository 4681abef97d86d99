"""Tiles that take several agents to move, and the two judgments that help agents to meet."""

import numpy as np
from numpy import int16, uint64

from gnp_gym.core.compiled import inline, subroutine, whole_vectors
from gnp_gym.tileworld.batch import (
    AGENT,
    AGENT_ROWS,
    COLUMN,
    FIRST_AGENT,
    FORWARD,
    HEADING,
    ROW,
    TILE,
    Batch,
)
from gnp_gym.tileworld.geometry import direction, horizon, nearer, offset, sighting, stride

NEAREST_AGENT, CREW_READY = 8, 9  # their places among an agent's judgments
MAX_CREW = 7  # the eighth cell around a tile must be free to push it to


@inline
def agents_around(board: np.ndarray, cell: int, width: int) -> int:
    """How many agents stand on the eight cells around a tile."""
    agents = 0
    for down in range(-1, 2):
        for right in range(-1, 2):
            agents += board[uint64(cell + down * width + right)] == AGENT
    return agents


@subroutine
def judge_crew(batch: Batch, count: int, agent: int, seen: np.ndarray) -> None:
    """Add the direction of the nearest other agent, and whether the tile ahead has its crew."""
    pieces, heading, unseen = batch.pieces, batch.pieces[agent + HEADING], horizon(batch.sight)
    nearest, earliest, padded = batch.scratch[0], batch.scratch[1], whole_vectors(count, len(heading))
    for lane in range(padded):
        nearest[lane] = unseen
    for other in range(FIRST_AGENT, FIRST_AGENT + AGENT_ROWS * len(batch.earnings), AGENT_ROWS):
        if other == agent:
            continue
        for lane in range(padded):
            north, east = offset(pieces, agent, other, lane)
            found, best, best_order = sighting(north, east, heading[lane]), nearest[lane], earliest[lane]
            # Ties go to the first agent in row-major order, which has the least value of `order`.
            order = int16((east > 0) - 2 * north)
            wins = nearer(found, best) | (not nearer(best, found)) & (order < best_order)
            nearest[lane], earliest[lane] = (found, order) if wins else (best, best_order)
    for lane in range(padded):
        seen[NEAREST_AGENT, lane], seen[CREW_READY, lane] = direction(nearest[lane], unseen), 0
    for lane in range(count):
        if seen[FORWARD, lane] == TILE:
            here = pieces[agent + ROW, lane] * batch.width + pieces[agent + COLUMN, lane]
            ahead = here + stride(heading[lane], batch.width)
            seen[CREW_READY, lane] = agents_around(batch.boards[lane], ahead, batch.width) >= batch.crew
