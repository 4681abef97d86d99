"""The dynamic Tileworld, in which tiles and holes vanish and return.

Each episode's timers and random stream are rows of `pieces`, so a copy of an episode goes on alike.
"""

import numpy as np
from numba import int64
from numpy import int16, uint16, uint64

from gnp_gym.core.compiled import inline, kernel, whole_vectors
from gnp_gym.core.randomness import draw_below
from gnp_gym.tileworld import moves, starts
from gnp_gym.tileworld.batch import (
    CLEAR_OF_WALL,
    COLUMN,
    DROPPED,
    FLOOR,
    GONE,
    HOLE,
    HOLE_ROWS,
    MAP_COLUMNS,
    MAP_ROWS,
    ROW,
    STEP_REWARD,
    STREAM,
    TILE,
    TILE_ROWS,
    TIMER,
    Batch,
    Layouts,
)
from gnp_gym.tileworld.pieces import aim, aim_around, keep_in_order

LIFETIME, GESTATION = range(2)  # the rows of `Batch.timing`
WAITING = GONE + 1  # the ROW of a piece whose timer counts down to its return
NEVER = -1  # a timer that does not run
# Timers and the count of dropped tiles are int16. An episode that drops this many tiles terminates.
MAX_TIMER = MAX_DROPPED = 30_000
_TRIES_PER_CELL = 16
# Timers must not repeat the numbers that laid the world out, which come from the key itself.
_OTHER_STREAM = uint64(0xD1B54A32D192ED03)


@inline
def _read_stream(batch: Batch, lane: int) -> uint64:
    stream = uint64(0)
    for part in range(4):
        bits = uint16(batch.pieces[uint64(batch.first_tile + STREAM + part), lane])
        stream |= uint64(bits) << uint64(16 * part)
    return stream


@inline
def _write_stream(batch: Batch, lane: int, stream: uint64) -> None:
    for part in range(4):
        batch.pieces[uint64(batch.first_tile + STREAM + part), lane] = int16(stream >> uint64(16 * part))


@inline
def _draw_time(timing: np.ndarray, span: int, stream: uint64) -> tuple[uint64, int]:
    stream, extra = draw_below(stream, timing[span, 1] - timing[span, 0] + 1)
    return stream, timing[span, 0] + extra


@inline
def _next_piece(batch: Batch, piece: int) -> int:
    return piece + (TILE_ROWS if piece < batch.first_hole else HOLE_ROWS)


@inline
def _draw_floor(batch: Batch, lane: int, inset: int, stream: uint64) -> tuple[uint64, int, int]:
    """The stream, and a floor cell's row and column. The row is WAITING if no floor is to be found."""
    rows = batch.pieces[uint64(batch.first_tile + MAP_ROWS), lane]
    columns = batch.pieces[uint64(batch.first_tile + MAP_COLUMNS), lane]
    # In a map too narrow for the inset, pieces land as near to its middle as they can.
    top, left = min(inset, (rows - 1) >> 1), min(inset, (columns - 1) >> 1)
    for _ in range(_TRIES_PER_CELL * rows * columns):
        stream, row = draw_below(stream, rows - 2 * top)
        stream, column = draw_below(stream, columns - 2 * left)
        row, column = row + top + batch.margin, column + left + batch.margin
        if batch.boards[lane, uint64(row * batch.width + column)] == FLOOR:
            return stream, row, column
    return stream, WAITING, 0


@inline
def _come_or_go(batch: Batch, lane: int, piece: int, stream: uint64) -> tuple[uint64, int]:
    """Bring back a waiting piece, or send any other to wait. Returns the stream and the piece's new timer."""
    pieces, first_tile, first_hole = batch.pieces, batch.first_tile, batch.first_hole
    row, column = int64(pieces[uint64(piece + ROW), lane]), int64(pieces[uint64(piece + COLUMN), lane])
    is_tile, returns = piece < first_hole, row == WAITING
    if returns:
        stream, row, column = _draw_floor(batch, lane, CLEAR_OF_WALL * is_tile, stream)
        if row == WAITING:
            pieces[piece + TIMER, lane] = 1
            return stream, 1
    stream, timer = _draw_time(batch.timing, LIFETIME if returns else GESTATION, stream)
    pieces[uint64(piece + TIMER), lane] = timer
    pieces[uint64(piece + ROW), lane] = row if returns else WAITING
    pieces[uint64(piece + COLUMN), lane] = column
    if row == GONE:  # a push has already taken it off the board
        return stream, timer
    batch.boards[lane, uint64(row * batch.width + column)] = (TILE if is_tile else HOLE) if returns else FLOOR
    if is_tile:
        if returns:
            aim(pieces, lane, piece, first_hole)
        keep_in_order(pieces, lane, piece, first_tile, first_hole, int64(TILE_ROWS))
    else:
        keep_in_order(pieces, lane, piece, first_hole, len(pieces), int64(HOLE_ROWS))
        aim_around(pieces, lane, row, column, first_tile, first_hole)
    return stream, timer


@inline
def _last_due(batch: Batch, lane: int) -> int:
    """The last piece whose timer has run out."""
    due, timers = 0, batch.pieces[TIMER:, lane]
    for tile in range(batch.first_tile, batch.first_hole, TILE_ROWS):
        due = tile if timers[uint64(tile)] == 0 else due
    for hole in range(batch.first_hole, len(batch.pieces), HOLE_ROWS):
        due = hole if timers[uint64(hole)] == 0 else due
    return due


@inline
def _let_time_pass(batch: Batch, count: int) -> None:
    """Run every timer down by a step, and then change the few pieces whose timers have run out."""
    pieces, changes, padded = batch.pieces, batch.cells[1], whole_vectors(count, len(batch.boards))
    for lane in range(padded):
        changes[lane] = 0
    piece = batch.first_tile
    while piece < len(pieces):
        rows, timers = pieces[piece + ROW], pieces[piece + TIMER]
        for lane in range(padded):
            left = int16(timers[lane] - (timers[lane] > 0))
            timers[lane] = int16(0) if rows[lane] == GONE else left
        for lane in range(padded):
            changes[lane] += timers[lane] == 0
        piece = _next_piece(batch, piece)
    changing, listed = batch.cells[0], uint64(0)
    for lane in range(count):
        changing[listed] = lane
        listed += uint64(changes[lane] > 0)
    for index in range(int64(listed)):
        lane = int64(changing[index])
        stream, due = _read_stream(batch, lane), int64(changes[lane])
        while due:
            stream, timer = _come_or_go(batch, lane, _last_due(batch, lane), stream)
            due -= timer != 0  # with no time to wait, the piece is due again at once
        _write_stream(batch, lane, stream)


@kernel
def step(batch: Batch, count: int, actions: np.ndarray, rewards: np.ndarray, terminated: np.ndarray) -> None:
    """Let the agents act, and then the world. Episodes are all as long, so steps cost nothing."""
    moves.step(batch, count, actions, rewards, terminated)
    _let_time_pass(batch, count)
    for lane in range(count):
        rewards[lane] -= STEP_REWARD
        terminated[lane] = batch.pieces[DROPPED, lane] >= MAX_DROPPED


@kernel
def start(batch: Batch, layouts: Layouts, lanes: np.ndarray, keys: np.ndarray) -> None:
    """Begin episodes as in a static world, and give each tile and hole its lifetime."""
    starts.start(batch, layouts, lanes, keys)
    pieces = batch.pieces
    for index in range(len(lanes)):
        lane, stream = lanes[index], keys[index] ^ _OTHER_STREAM
        world = keys[index] % uint64(len(layouts.boards))
        pieces[batch.first_tile + MAP_ROWS, lane] = layouts.shapes[world, 0]
        pieces[batch.first_tile + MAP_COLUMNS, lane] = layouts.shapes[world, 1]
        piece = batch.first_tile
        while piece < len(pieces):
            if pieces[piece + ROW, lane] == GONE:  # only another map of the set has this many pieces
                pieces[piece + ROW, lane], pieces[piece + TIMER, lane] = WAITING, NEVER
            else:
                stream, pieces[piece + TIMER, lane] = _draw_time(batch.timing, int64(LIFETIME), stream)
            piece = _next_piece(batch, piece)
        _write_stream(batch, lane, stream)
