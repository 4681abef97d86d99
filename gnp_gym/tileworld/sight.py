"""Limited sight. Most judgments only ignore far pieces, but a tile's nearest hole must be found anew."""

import numpy as np
from numpy import int16

from gnp_gym.core.compiled import subroutine, whole_vectors
from gnp_gym.tileworld.batch import HEADING, HOLE_ROWS, NONE, TILE_ROWS, Batch
from gnp_gym.tileworld.geometry import FARTHEST, horizon, nearer, offset, sighting
from gnp_gym.tileworld.judgments import TILES_HOLE


@subroutine
def judge_within_sight(batch: Batch, count: int, agent: int, seen: np.ndarray) -> None:
    """Correct the direction from the nearest tile to its hole, so that it ignores holes out of sight."""
    pieces, heading, sight = batch.pieces, batch.pieces[agent + HEADING], int16(batch.sight)
    nearest, tile_north, tile_east = batch.scratch[0], batch.scratch[1], batch.scratch[2]
    padded, unseen = whole_vectors(count, len(heading)), horizon(FARTHEST)
    for lane in range(padded):
        nearest[lane] = FARTHEST
    for tile in range(batch.first_tile, batch.first_hole, TILE_ROWS):
        for lane in range(padded):
            north, east = offset(pieces, agent, tile, lane)
            found = int16(abs(north) + abs(east)), north, east
            best = nearest[lane], tile_north[lane], tile_east[lane]
            nearest[lane], tile_north[lane], tile_east[lane] = found if found[0] < best[0] else best
    for lane in range(padded):
        nearest[lane] = unseen
    for hole in range(batch.first_hole, len(pieces), HOLE_ROWS):
        for lane in range(padded):
            north, east = offset(pieces, agent, hole, lane)
            way = sighting(int16(north - tile_north[lane]), int16(east - tile_east[lane]), heading[lane])
            in_sight, shortest = int16(abs(north) + abs(east)) <= sight, nearest[lane]
            nearest[lane] = way if in_sight & nearer(way, shortest) else shortest
    for lane in range(padded):
        way = int16(nearest[lane] & 3)
        seen[TILES_HOLE, lane] = int16(NONE) if seen[TILES_HOLE, lane] == NONE else way
