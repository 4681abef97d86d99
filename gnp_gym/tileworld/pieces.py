"""The upkeep of one lane's tiles and holes: their row-major order, and each tile's nearest hole."""

import numpy as np
from numba import int64
from numpy import int16, uint64

from gnp_gym.core.compiled import inline, subroutine
from gnp_gym.tileworld.batch import AIM, COLUMN, EAST, GONE, HOLE_ROWS, NORTH, ROW, TILE_ROWS
from gnp_gym.tileworld.geometry import DIRECTION_BITS, DISTANCE_SHIFT, FARTHEST, offset, sighting

ROW_RANK = 256  # more than any column


@inline
def rank(pieces: np.ndarray, piece: int, lane: int) -> int:
    """A number that sorts pieces in row-major order, with those that are gone last."""
    return pieces[uint64(piece + ROW), lane] * ROW_RANK + pieces[uint64(piece + COLUMN), lane]


@subroutine
def keep_in_order(pieces: np.ndarray, lane: int, piece: int, first: int, end: int, size: int) -> None:
    """Swap a piece that has moved into its place among those of `size` rows from `first` to `end`."""
    own = rank(pieces, piece, lane)
    side = -size if piece > first and rank(pieces, piece - size, lane) > own else size
    while first <= piece + side < end and (rank(pieces, piece + side, lane) - own) * side < 0:
        for row in range(piece, piece + size):
            here, there = uint64(row), uint64(row + side)
            pieces[here, lane], pieces[there, lane] = pieces[there, lane], pieces[here, lane]
        piece += side


@subroutine
def aim(pieces: np.ndarray, lane: int, tile: int, first_hole: int) -> int:
    """Point a tile at its nearest hole, and return how much nearer that is than its last aim.

    The aim is a sighting with two directions: for an agent that faces north, and for one that faces east.
    """
    # The distance takes the high bits and the hole the low ones, so that ties go to the first hole.
    nearest = FARTHEST << 32 | first_hole
    for hole in range(first_hole, len(pieces), HOLE_ROWS):
        north, east = offset(pieces, tile, hole, lane)
        nearest = min(nearest, int64(abs(north) + abs(east)) << 32 | hole)
    north, east = offset(pieces, tile, nearest & 0xFFFFFFFF, lane)
    directions = sighting(north, east, int16(NORTH)) & 3 | sighting(north, east, int16(EAST)) << 2
    distance, before = nearest >> 32, pieces[uint64(tile + AIM), lane] >> DISTANCE_SHIFT
    pieces[uint64(tile + AIM), lane] = distance << DISTANCE_SHIFT | directions & DIRECTION_BITS
    return before - distance


@subroutine
def aim_around(pieces: np.ndarray, lane: int, row: int, column: int, first_tile: int, first_hole: int) -> int:
    """After a hole has come or gone at this place, aim the tiles that it concerns. Returns their gain."""
    gain = 0
    for tile in range(first_tile, first_hole, TILE_ROWS):
        tile_row, tile_column = pieces[uint64(tile + ROW), lane], pieces[uint64(tile + COLUMN), lane]
        distance = abs(tile_row - row) + abs(tile_column - column)
        if (distance <= pieces[uint64(tile + AIM), lane] >> DISTANCE_SHIFT) & (tile_row < GONE):
            gain += aim(pieces, lane, tile, first_hole)
    return gain
