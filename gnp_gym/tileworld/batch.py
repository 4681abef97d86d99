"""How a batch of Tileworld episodes lies in memory.

Each episode has a lane: one row of `boards` and one column of `pieces`. Kernels loop over lanes. A loop
that only computes becomes vector instructions, so loops that read boards are kept apart from the others.
Most loops fill one array each: with several, LLVM often cannot rule out that they overlap, and runs them
lane by lane.
Numba widens arithmetic to 64 bits, and the int16 casts narrow it again. Unsigned indices spare its test
for negative ones.
"""

from typing import NamedTuple

import numpy as np

FLOOR, OBSTACLE, TILE, HOLE, AGENT = range(5)
FORWARD, BACKWARD, LEFT, RIGHT, NONE = range(5)
MOVE, TURN_LEFT, TURN_RIGHT, STAY = range(4)
NORTH, EAST, SOUTH, WEST = range(4)
STEP_REWARD, DROP_REWARD, APPROACH_REWARD = -3, 100, 20

# How far from the map's edge things land. A tile beside the outer wall could never be pushed off it.
INSIDE_WALL, CLEAR_OF_WALL = 1, 2
MAX_BATCH_CELLS = 2**32 - 1

# The rows of `pieces` are two counts, the agents, the rows of a dynamic world, the tiles and the holes.
# Kernels name an agent, a tile or a hole by its first row, and add these offsets to that.
DROPPED, TILES_LEFT, FIRST_AGENT = range(3)
ROW, COLUMN = range(2)
HEADING = 2  # of an agent
TIMER = 2  # of a tile or a hole in a dynamic world: the steps until it vanishes or returns
AIM = 3  # of a tile: the distance and the direction to its nearest hole
AGENT_ROWS, TILE_ROWS, HOLE_ROWS = 3, 4, 3
GONE = 1000  # the ROW of a dropped tile or a filled hole, which puts it out of anyone's sight

# A dynamic world's rows, counted back from the first tile: its map's size, and its random stream.
DYNAMIC_ROWS = 6
MAP_ROWS, MAP_COLUMNS, STREAM = -6, -5, -4

ORIGINS = 3  # the row of `cells` that says where each lane's board begins


class Batch(NamedTuple):
    """Episodes of one game. `boards` and `pieces` are their whole state."""

    boards: np.ndarray  # uint8 [lane, cell]: row after row, margin included
    pieces: np.ndarray  # int16 [row, lane]; tiles and holes each stay in row-major order, which breaks ties
    earnings: np.ndarray  # int32 [agent, lane]: what each agent's own push earned in the last step
    scratch: np.ndarray  # int16 [3, lane]
    cells: np.ndarray  # uint32 [4, lane]: indices into all boards together; scratch but for the row ORIGINS
    timing: np.ndarray  # int64 [(lifetime, gestation), (least, most)]; no rows unless the world is dynamic
    width: int  # of a board, margin included
    margin: int  # 1 where maps lack an outer wall and so get a ring of obstacles, and otherwise 0
    first_tile: int
    first_hole: int
    crew: int
    sight: int


class Layouts(NamedTuple):
    """What episodes start from."""

    boards: np.ndarray  # uint8 [world, cell]; an agent is AGENT + its heading
    shapes: np.ndarray  # int64 [world, (rows, columns)]: of each map before it was padded
    # int64 [group, (kind, count, inset)]: placed in turn on floor at least `inset` cells from the map's edge
    scattered: np.ndarray
