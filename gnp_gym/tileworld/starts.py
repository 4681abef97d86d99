"""How an episode begins: a map is copied, things are scattered over it, and its pieces are listed."""

import numpy as np
from numba import int64
from numpy import uint64

from gnp_gym.core.compiled import compact_kernel, section
from gnp_gym.core.randomness import draw_below
from gnp_gym.tileworld.batch import (
    AGENT,
    AGENT_ROWS,
    COLUMN,
    DROPPED,
    FIRST_AGENT,
    FLOOR,
    GONE,
    HEADING,
    HOLE,
    HOLE_ROWS,
    ROW,
    TILE,
    TILE_ROWS,
    TILES_LEFT,
    Batch,
    Layouts,
)
from gnp_gym.tileworld.pieces import aim


@section
def _scatter(board: np.ndarray, width: int, margin: int, scattered: np.ndarray, stream: uint64) -> None:
    height = len(board) // width
    for group in range(len(scattered)):
        kind, left, border = scattered[group, 0], scattered[group, 1], scattered[group, 2] + margin
        # This loop ends, since the game has checked that every group fits.
        while left:
            stream, row = draw_below(stream, height - 2 * border)
            stream, column = draw_below(stream, width - 2 * border)
            stream, heading = draw_below(stream, int64(4))
            cell = (row + border) * width + column + border
            if board[cell] == FLOOR:
                board[cell] = kind + heading * (kind == AGENT)
                left -= 1


@section
def _list_pieces(batch: Batch, lane: int) -> None:
    """Fill a lane's column of `pieces` from its board."""
    pieces, board, width = batch.pieces, batch.boards[lane], batch.width
    agent, tile, hole = FIRST_AGENT, batch.first_tile, batch.first_hole
    for row in range(tile, len(pieces)):
        pieces[uint64(row), lane] = GONE
    for cell in range(width, len(board) - width):  # the first and the last row are obstacles
        kind = board[uint64(cell)]
        if kind < TILE:
            continue
        if kind == TILE:
            piece, tile = tile, tile + TILE_ROWS
        elif kind == HOLE:
            piece, hole = hole, hole + HOLE_ROWS
        else:
            piece, agent = agent, agent + AGENT_ROWS
            pieces[piece + HEADING, lane], board[cell] = kind - AGENT, AGENT
        pieces[piece + ROW, lane], pieces[piece + COLUMN, lane] = cell // width, cell % width
    pieces[DROPPED, lane], pieces[TILES_LEFT, lane] = 0, (tile - batch.first_tile) // TILE_ROWS
    for listed in range(batch.first_tile, tile, TILE_ROWS):
        aim(pieces, lane, listed, batch.first_hole)


@compact_kernel
def start(batch: Batch, layouts: Layouts, lanes: np.ndarray, keys: np.ndarray) -> None:
    """Begin the episode `keys[i]` in `lanes[i]`. Key k takes world k modulo the number of worlds."""
    for index in range(len(lanes)):
        lane, key = lanes[index], keys[index]
        board, layout = batch.boards[lane], layouts.boards[key % uint64(len(layouts.boards))]
        for cell in range(len(board)):
            board[cell] = layout[cell]
        _scatter(board, batch.width, batch.margin, layouts.scattered, key)
        _list_pieces(batch, lane)
