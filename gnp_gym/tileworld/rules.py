"""The rules of Tileworld, compiled, over a batch of episodes.

Each episode has a lane: one row of `boards` and one column of `pieces`. Loops run over lanes and
avoid branches, so most become vector instructions. Numba widens arithmetic to 64 bits, and the
int32 casts narrow it again; unsigned indices spare its test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int32, uint32, uint64

from gnp_gym.compiled import inline, kernel
from gnp_gym.randomness import draw_below

FLOOR, OBSTACLE, TILE, HOLE, AGENT = range(5)
FORWARD, BACKWARD, LEFT, RIGHT, NONE = range(5)
MOVE, TURN_LEFT, TURN_RIGHT, STAY = range(4)
NORTH, EAST, SOUTH, WEST = range(4)
STEP_REWARD, DROP_REWARD, APPROACH_REWARD = -3, 100, 20

# Rows and columns of obstacle around each board: an agent reads at most two cells ahead.
MARGIN = 2
MAX_SIDE = 250

# A place packs a board's row and column, so that places sort in row-major order. With a distance in
# the bits above, the smallest key is the nearest piece, ties broken. A tile's low bits hold its way.
DISTANCE_SHIFT, ROW_SHIFT, COLUMN_SHIFT = 20, 12, 4
WAY_BITS, PLACE_BITS = 0xF, 0xFFFF0
GONE = 1 << 30

# The first rows of `pieces`. Agents' places and headings, tiles, their aims and holes follow.
DROPPED, TILES_LEFT, FIRST_AGENT = range(3)
SCRATCH_ROWS = 3


class Batch(NamedTuple):
    boards: np.ndarray  # uint8 [lane, cell]: row after row, margin included
    pieces: np.ndarray  # int32 [row, lane]
    scratch: np.ndarray  # int32 [SCRATCH_ROWS, lane]
    width: int  # of a board, margin included
    agents: int
    tiles: int  # at most; spare rows hold GONE
    holes: int


class Layouts(NamedTuple):
    """What episodes start from."""

    boards: np.ndarray  # uint8 [world, cell]; an agent is AGENT + its heading
    # int64 [n, 3]: (kind, count, inset), placed in turn on floor at least `inset` cells from the map's edge
    scattered: np.ndarray


def allocate(lanes: int, rows: int, columns: int, agents: int, tiles: int, holes: int) -> Batch:
    """An empty batch for maps of this size."""
    width = columns + 2 * MARGIN
    boards = np.zeros((lanes, (rows + 2 * MARGIN) * width), np.uint8)
    pieces = np.zeros((FIRST_AGENT + 2 * agents + 2 * tiles + holes, lanes), int32)
    return Batch(boards, pieces, np.zeros((SCRATCH_ROWS, lanes), int32), width, agents, tiles, holes)


@kernel
def sections(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Agents' places, their headings, tiles, the key of each tile's nearest hole, and holes."""
    headings = FIRST_AGENT + batch.agents
    tiles = headings + batch.agents
    aims = tiles + batch.tiles
    holes = aims + batch.tiles
    rows = batch.pieces
    return rows[FIRST_AGENT:headings], rows[headings:tiles], rows[tiles:aims], rows[aims:holes], rows[holes:]


def agent_cells(batch: Batch, lane: int) -> np.ndarray:
    """Where each agent stands, as an index into its board."""
    places = batch.pieces[FIRST_AGENT : FIRST_AGENT + batch.agents, lane]
    return (places >> ROW_SHIFT) * batch.width + (places >> COLUMN_SHIFT & 0xFF)


@inline
def _place(row: Any, column: Any) -> int32:
    return int32((row << ROW_SHIFT) + (column << COLUMN_SHIFT))


@inline
def _row(place: Any) -> int32:
    return int32((place >> ROW_SHIFT) & 0xFF)


@inline
def _column(place: Any) -> int32:
    return int32((place >> COLUMN_SHIFT) & 0xFF)


@inline
def _cell(place: Any, width: int) -> int32:
    return int32(_row(place) * width + _column(place))


@inline
def _stride(heading: Any, south: Any, east: Any) -> int32:
    """One move along `heading`, given what one move south and one move east add."""
    length = int32(east) if heading & 1 else int32(-south)
    return int32(-length) if heading & 2 else length


@inline
def _key(origin: Any, piece: Any) -> int32:
    distance = abs(int32(_row(piece) - _row(origin))) + abs(int32(_column(piece) - _column(origin)))
    return int32(distance << DISTANCE_SHIFT | piece)


@inline
def _direction(origin: Any, target: Any, heading: Any) -> int32:
    north, east = int32(_row(origin) - _row(target)), int32(_column(target) - _column(origin))
    ahead = east if heading & 1 else north
    right = int32(-north) if heading & 1 else east
    lengthwise = int32(FORWARD if ahead > 0 else BACKWARD)
    sideways = int32(RIGHT if right > 0 else LEFT)
    direction = lengthwise if abs(ahead) >= abs(right) else sideways
    # Facing south or west reverses what north or east sees, and opposites differ in the last bit.
    return int32(NONE) if target >= GONE else int32(direction ^ (heading >> 1))


@inline
def _way(tile: Any, heading: Any) -> int32:
    """The direction from a tile to its nearest hole, as `_aim` stored it."""
    direction = int32(tile >> 2) if heading & 1 else int32(tile)
    return int32(NONE) if tile >= GONE else int32((direction & 3) ^ (heading >> 1))


@kernel
def _aim(tiles: np.ndarray, aims: np.ndarray, holes: np.ndarray, tile: int, lane: int) -> int:
    """Point a tile at its nearest hole. Returns by how much that distance fell."""
    place = tiles[tile, lane] & PLACE_BITS
    aim = int32(GONE)
    for hole in range(len(holes)):
        aim = min(aim, _key(place, holes[hole, lane]))
    fall = (aims[tile, lane] >> DISTANCE_SHIFT) - (aim >> DISTANCE_SHIFT)
    aims[tile, lane] = aim
    tiles[tile, lane] = (
        place | _direction(place, aim, int32(NORTH)) | _direction(place, aim, int32(EAST)) << 2
    )
    return fall


@kernel
def _push(batch: Batch, lane: int, source: Any, target: Any) -> int:
    """Move the tile at `source` to the floor or hole at `target`. Returns the reward."""
    _, _, tiles, aims, holes = sections(batch)
    tile = 0
    while tiles[tile, lane] & ~WAY_BITS != source:
        tile += 1
    cell = _cell(target, batch.width)
    if batch.boards[lane, cell] == FLOOR:
        batch.boards[lane, cell] = TILE
        tiles[tile, lane] = target
        return APPROACH_REWARD * _aim(tiles, aims, holes, tile, lane)

    batch.boards[lane, cell] = FLOOR
    batch.pieces[DROPPED, lane] += 1
    batch.pieces[TILES_LEFT, lane] -= 1
    fall = aims[tile, lane] >> DISTANCE_SHIFT
    tiles[tile, lane], aims[tile, lane] = GONE, 0
    for hole in range(len(holes)):
        if holes[hole, lane] == target:
            holes[hole, lane] = GONE
    for other in range(len(tiles)):
        if aims[other, lane] & PLACE_BITS == target:
            fall += _aim(tiles, aims, holes, other, lane)
    return DROP_REWARD + APPROACH_REWARD * fall


@kernel
def step(batch: Batch, count: int, actions: np.ndarray, rewards: np.ndarray, terminated: np.ndarray) -> None:
    """Play `actions[agent, lane]` in the first `count` lanes."""
    places, headings, _, _, _ = sections(batch)
    boards, width = batch.boards, batch.width
    cells, strides, advances = batch.scratch[0], batch.scratch[1], batch.scratch[2]
    for lane in range(count):
        rewards[lane] = STEP_REWARD
    for agent in range(batch.agents):
        place, heading, action = places[agent], headings[agent], actions[agent]
        for lane in range(count):
            turn = (action[lane] == TURN_RIGHT) - (action[lane] == TURN_LEFT)
            heading[lane] = (heading[lane] + turn) & 3
        for lane in range(count):
            cells[lane] = _cell(place[lane], width)
            # An agent that does not move finds itself ahead, and so is blocked.
            strides[lane] = _stride(heading[lane], width, 1) * (action[lane] == MOVE)
        for lane in range(count):
            here, stride = cells[lane], strides[lane]
            ahead, beyond = boards[lane, uint32(here + stride)], boards[lane, uint32(here + 2 * stride)]
            advance = ahead == FLOOR
            if (ahead == TILE) & ((beyond == FLOOR) | (beyond == HOLE)):
                move = _stride(heading[lane], _place(1, 0), _place(0, 1))
                rewards[lane] += _push(batch, lane, place[lane] + move, place[lane] + 2 * move)
                advance = True
            boards[lane, uint32(here)] = FLOOR
            boards[lane, uint32(here + stride * advance)] = AGENT
            advances[lane] = advance
        for lane in range(count):
            place[lane] += _stride(heading[lane], _place(1, 0), _place(0, 1)) * advances[lane]
    for lane in range(count):
        terminated[lane] = batch.pieces[TILES_LEFT, lane] == 0


@inline
def _look_around(batch: Batch, count: int, place: np.ndarray, heading: np.ndarray, seen: np.ndarray) -> None:
    """J1 to J4."""
    boards, width = batch.boards, batch.width
    cells, aheads, rights = batch.scratch[0], batch.scratch[1], batch.scratch[2]
    for lane in range(count):
        cells[lane] = _cell(place[lane], width)
        aheads[lane] = _stride(heading[lane], width, 1)
        rights[lane] = _stride(heading[lane] + 1, width, 1)
    for lane in range(count):
        here, ahead, right = cells[lane], aheads[lane], rights[lane]
        seen[FORWARD, lane] = boards[lane, uint32(here + ahead)]
        seen[BACKWARD, lane] = boards[lane, uint32(here - ahead)]
        seen[LEFT, lane] = boards[lane, uint32(here - right)]
        seen[RIGHT, lane] = boards[lane, uint32(here + right)]


@inline
def _look_far(batch: Batch, count: int, place: np.ndarray, heading: np.ndarray, seen: np.ndarray) -> None:
    """J5 to J8."""
    _, _, tiles, _, holes = sections(batch)
    nearest, second, nearest_hole = batch.scratch[0], batch.scratch[1], batch.scratch[2]
    for lane in range(count):
        nearest[lane] = second[lane] = nearest_hole[lane] = GONE
    for tile in range(len(tiles)):
        for lane in range(count):
            key = _key(place[lane], tiles[tile, lane])
            second[lane] = min(second[lane], max(nearest[lane], key))
            nearest[lane] = min(nearest[lane], key)
    for hole in range(len(holes)):
        for lane in range(count):
            nearest_hole[lane] = min(nearest_hole[lane], _key(place[lane], holes[hole, lane]))
    for lane in range(count):
        origin, facing, tile_key = place[lane], heading[lane], nearest[lane]
        seen[4, lane] = _direction(origin, tile_key, facing)
        seen[6, lane] = _way(tile_key, facing)
    for lane in range(count):
        origin, facing, hole_key, tile_key = place[lane], heading[lane], nearest_hole[lane], second[lane]
        seen[5, lane] = _direction(origin, hole_key, facing)
        seen[7, lane] = _direction(origin, tile_key, facing)


@kernel
def observe(batch: Batch, count: int, judgments: np.ndarray) -> None:
    """Fill `judgments[agent, :8, lane]` for the first `count` lanes."""
    places, headings, _, _, _ = sections(batch)
    for agent in range(batch.agents):
        _look_around(batch, count, places[agent], headings[agent], judgments[agent])
        _look_far(batch, count, places[agent], headings[agent], judgments[agent])


@inline
def _scatter(board: np.ndarray, width: int, scattered: np.ndarray, stream: uint64) -> None:
    for group in range(len(scattered)):
        kind, left, border = scattered[group, 0], scattered[group, 1], scattered[group, 2] + MARGIN
        # This ends: the game has checked that every group fits.
        while left:
            stream, row = draw_below(stream, len(board) // width - 2 * border)
            stream, column = draw_below(stream, width - 2 * border)
            stream, heading = draw_below(stream, 4)
            cell = (row + border) * width + column + border
            if board[cell] == FLOOR:
                board[cell] = kind + heading * (kind == AGENT)
                left -= 1


@inline
def _list_pieces(batch: Batch, lane: int) -> None:
    """Fill a lane's column of `pieces` from its board."""
    places, headings, tiles, aims, holes = sections(batch)
    board = batch.boards[lane]
    for tile in range(len(tiles)):
        tiles[tile, lane], aims[tile, lane] = GONE, 0
    for hole in range(len(holes)):
        holes[hole, lane] = GONE
    agent = tile = hole = 0
    for cell in range(len(board)):
        if board[cell] < TILE:
            continue
        place = _place(cell // batch.width, cell % batch.width)
        if board[cell] == TILE:
            tiles[tile, lane] = place
            tile += 1
        elif board[cell] == HOLE:
            holes[hole, lane] = place
            hole += 1
        else:
            places[agent, lane], headings[agent, lane] = place, board[cell] - AGENT
            board[cell] = AGENT
            agent += 1
    batch.pieces[DROPPED, lane], batch.pieces[TILES_LEFT, lane] = 0, tile
    for listed in range(tile):
        _aim(tiles, aims, holes, listed, lane)


@kernel
def start(batch: Batch, layouts: Layouts, lanes: np.ndarray, keys: np.ndarray) -> None:
    """Begin the episode `keys[i]` in `lanes[i]`. Key k takes world k modulo the number of worlds."""
    for index in range(len(lanes)):
        lane, key = lanes[index], keys[index]
        board, layout = batch.boards[lane], layouts.boards[key % uint64(len(layouts.boards))]
        for cell in range(len(board)):
            board[cell] = layout[cell]
        _scatter(board, batch.width, layouts.scattered, key)
        _list_pieces(batch, lane)
