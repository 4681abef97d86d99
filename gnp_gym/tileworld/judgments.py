"""What agents observe: the paper's eight judgments."""

import numpy as np
from numpy import int16, uint16

from gnp_gym.core.compiled import inline, kernel, whole_vectors
from gnp_gym.tileworld.batch import (
    AGENT_ROWS,
    AIM,
    BACKWARD,
    COLUMN,
    FIRST_AGENT,
    FORWARD,
    HEADING,
    HOLE_ROWS,
    LEFT,
    NONE,
    RIGHT,
    ROW,
    TILE_ROWS,
    Batch,
)
from gnp_gym.tileworld.geometry import direction, find_cells, horizon, nearer, offset, sighting

# The first four judgments are the cells FORWARD, BACKWARD, LEFT and RIGHT.
NEAREST_TILE, NEAREST_HOLE, TILES_HOLE, SECOND_TILE = range(4, 8)


@inline
def _look_around(batch: Batch, boards: np.ndarray, count: int, agent: int, seen: np.ndarray) -> None:
    """Judge the four cells around an agent."""
    heading, padded = batch.pieces[agent + HEADING], whole_vectors(count, len(batch.boards))
    cells, rings, width = batch.cells[0], batch.scratch[0], batch.width
    find_cells(batch, padded, agent, cells)
    # Shifted views of the boards give all four neighbours the index of the northern one.
    east, south, west = boards[width + 1 :], boards[2 * width :], boards[width - 1 :]
    for lane in range(padded):
        cells[lane] -= width
    for lane in range(count):
        # A ring holds the four neighbours, clockwise from north, in three bits each.
        north = cells[lane]
        rings[lane] = boards[north] + 8 * (east[north] + 8 * (south[north] + 8 * west[north]))
    for lane in range(padded):
        # Rotate the ring until the cell ahead comes first.
        ring = uint16(rings[lane])
        ring = uint16((ring >> 6 | ring << 6) & 0xFFF) if heading[lane] & 2 else ring
        rings[lane] = uint16(ring >> 3 | ring << 9) if heading[lane] & 1 else ring
    for place, side in enumerate((FORWARD, RIGHT, BACKWARD, LEFT)):
        shift, kinds = uint16(3 * place), seen[side]
        for lane in range(padded):
            kinds[lane] = uint16(uint16(rings[lane]) >> (shift & 15)) & 7


@inline
def _look_far(batch: Batch, count: int, agent: int, seen: np.ndarray) -> None:
    """Judge the directions of tiles and holes."""
    pieces, heading, unseen = batch.pieces, batch.pieces[agent + HEADING], horizon(batch.sight)
    nearest_tile, second_tile, nearest_hole = batch.scratch[0], batch.scratch[1], batch.scratch[2]
    padded = whole_vectors(count, len(heading))
    for lane in range(padded):
        nearest_tile[lane] = second_tile[lane] = nearest_hole[lane] = unseen
    for tile in range(batch.first_tile, batch.first_hole, TILE_ROWS):
        aims = pieces[tile + AIM]
        for lane in range(padded):
            facing, nearest, second = heading[lane], nearest_tile[lane], second_tile[lane]
            north, east = offset(pieces, agent, tile, lane)
            # A tile's sighting also carries the direction to its hole, in the agent's frame.
            way = int16((int16(aims[lane] >> 2) if facing & 1 else aims[lane]) & 3)
            found = int16(sighting(north, east, facing) | (way ^ facing >> 1) << 2)
            second = found if nearer(found, second) else second
            nearest_tile[lane], second_tile[lane] = (
                (found, nearest) if nearer(found, nearest) else (nearest, second)
            )
    for hole in range(batch.first_hole, len(pieces), HOLE_ROWS):
        for lane in range(padded):
            north, east = offset(pieces, agent, hole, lane)
            found, nearest = sighting(north, east, heading[lane]), nearest_hole[lane]
            nearest_hole[lane] = found if nearer(found, nearest) else nearest
    for lane in range(padded):
        nearest, second, to_hole = nearest_tile[lane], second_tile[lane], nearest_hole[lane]
        sees_both = (nearest < unseen) & (to_hole < unseen)
        seen[NEAREST_TILE, lane] = direction(nearest, unseen)
        seen[NEAREST_HOLE, lane] = direction(to_hole, unseen)
        seen[TILES_HOLE, lane] = int16(nearest >> 2 & 3) if sees_both else int16(NONE)
        seen[SECOND_TILE, lane] = direction(second, unseen)


@kernel
def observe(batch: Batch, count: int, judgments: np.ndarray) -> None:
    """Fill `judgments[agent, :8, lane]` for the first `count` lanes."""
    boards = batch.boards.reshape(-1)
    for index in range(len(batch.earnings)):
        agent = FIRST_AGENT + AGENT_ROWS * index
        _look_around(batch, boards, count, agent, judgments[index])
        _look_far(batch, count, agent, judgments[index])


@kernel
def locate(batch: Batch, cells: np.ndarray, headings: np.ndarray) -> None:
    """Fill `[agent, lane]` with each agent's index into its board, and its heading."""
    pieces = batch.pieces
    for index in range(len(cells)):
        agent = FIRST_AGENT + AGENT_ROWS * index
        for lane in range(len(batch.boards)):
            cells[index, lane] = pieces[agent + ROW, lane] * batch.width + pieces[agent + COLUMN, lane]
            headings[index, lane] = pieces[agent + HEADING, lane]
