"""Draws where a policy goes from every start of a maze."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gnp_agent.pictures.graphs import PAPER, captioned, stroke_for
from gnp_agent.pictures.shapes import Box, Picture, Shape, Text, arrow
from gnp_agent.support.text import counted
from gnp_gym.maze.game import Maze
from gnp_gym.maze.rules import FLOOR, GOAL, MOVES, OBSTACLE

_GROUND = {FLOOR: "#f5f3ed", OBSTACLE: "#4c5569", GOAL: "#f4c95d"}
_GOOD, _BAD, _PALE_BAD = "#0072b2", "#c8341a", "#f9d5c9"
_CELL = 46
# A maze up to this size also gets a small map for each start.
_MOST_SMALL_MAPS, _MOST_CELLS = 100, 400

Move = tuple[int, int]  # (cell, action)


class Route(NamedTuple):
    start: tuple[int, int]  # (row, column)
    steps: int | None  # None if the agent never arrives
    shortest: int

    @property
    def too_long(self) -> bool:
        return self.steps != self.shortest


class _Map(NamedTuple):
    maze: Maze
    left: float
    top: float
    cell: float

    def ground(self) -> list[Shape]:
        rows, columns = self.maze.shape
        shapes: list[Shape] = [
            Box(self.left, self.top, columns * self.cell, rows * self.cell, _GROUND[FLOOR])
        ]
        for row, kinds in enumerate(self.maze.cells.tolist()):
            for kind, group in itertools.groupby(range(columns), kinds.__getitem__):
                if kind != FLOOR:
                    run = list(group)
                    shapes.append(self.box(row, run[0], _GROUND[kind])._replace(width=len(run) * self.cell))
        return shapes

    def box(self, row: int, column: int, fill: str, outline: str | None = None) -> Box:
        return Box(
            self.left + column * self.cell, self.top + row * self.cell, self.cell, self.cell, fill, outline
        )

    def move(self, move: Move, colour: str, stroke: float, margin: float) -> list[Shape]:
        """An arrow to the next cell. It stops at the border if the move is blocked or wraps around."""
        (rows, columns), (down, right) = self.maze.shape, MOVES[move[1]]
        row, column = divmod(move[0], columns)
        inside = 0 <= row + down < rows and 0 <= column + right < columns
        reach = 1 - margin if inside and self.maze.cells[row + down, column + right] != OBSTACLE else 0.55
        x, y = self.left + (column + 0.5) * self.cell, self.top + (row + 0.5) * self.cell
        ends = [(x + right * self.cell * part, y + down * self.cell * part) for part in (margin, reach)]
        return arrow(ends, colour, stroke)


def _letters(maze: Maze) -> list[Shape]:
    """Where a maze has two kinds of rock or of food, the letters by which rules name them: "obstacle Q"."""
    names, shapes = next(iter(maze.judgments.values())), list[Shape]()
    for (row, column), kind in np.ndenumerate(maze.layouts.board[:-1].reshape(maze.shape)):
        if letter := names[kind].partition(" ")[2]:
            ink = PAPER.ground if maze.cells[row, column] == OBSTACLE else PAPER.ink
            shapes.append(Text((column + 0.5) * _CELL, (row + 0.5) * _CELL, letter, 13, ink, anchor="middle"))
    return shapes


def _overview(maze: Maze, routes: Sequence[Route], moves: Mapping[int, Sequence[Move]]) -> list[Shape]:
    whole = _Map(maze, 0, 0, _CELL)
    shapes = whole.ground() + _letters(maze)
    for route in routes:
        box = whole.box(*route.start, _PALE_BAD if route.too_long else _GROUND[FLOOR], "#dfdcd3")
        x, y = box.x + _CELL / 2, box.y + _CELL / 2
        label = "lost" if route.steps is None else str(route.steps)
        if route.steps and route.too_long:
            label = f"{route.shortest}+{route.steps - route.shortest}"
        colour = _BAD if route.too_long else PAPER.ink
        shapes += [box, Text(x, y, label, 10 if route.too_long else 12, colour, route.too_long, "middle")]
    uses = Counter(itertools.chain.from_iterable(moves.values()))
    most = max(uses.values(), default=1)
    for move, count in uses.items():
        shapes += whole.move(move, _GOOD, 0.7 * stroke_for(count, most), 0.3)
    return shapes


def _small_maps(maze: Maze, routes: Sequence[Route], moves: Mapping[int, Sequence[Move]]) -> list[Shape]:
    rows, columns = maze.shape
    cell, shapes = 14, []
    left, width, height = columns * _CELL + 30, max(columns * cell, 84) + 12, rows * cell + 28
    across = max(3, round((len(routes) * height / width * 1.3) ** 0.5))
    for place, (episode, taken) in enumerate(moves.items()):
        route, (down, right) = routes[episode], divmod(place, across)
        small = _Map(maze, left + right * width, down * height, cell)
        colour = _BAD if route.too_long else _GOOD
        start = small.box(*route.start, colour)
        shapes += [*small.ground(), Box(start.x + 3, start.y + 3, cell - 6, cell - 6, colour, radius=4)]
        shapes += [shape for move in taken for shape in small.move(move, colour, 1.3, 0)]
        label = "never arrives" if route.steps is None else counted(route.steps, "step")
        label += f", not {route.shortest}" if route.steps and route.too_long else ""
        ink = _BAD if route.too_long else PAPER.faint
        shapes.append(Text(small.left, small.top + rows * cell + 9, label, 10, ink, route.too_long))
    return shapes


def routes_picture(
    maze: Maze, routes: Sequence[Route], moves: Mapping[int, Sequence[Move]], title: str, summary: str
) -> Picture:
    shapes = _overview(maze, routes, moves)
    if len(routes) <= _MOST_SMALL_MAPS and maze.cells.size <= _MOST_CELLS:
        shapes += _small_maps(maze, routes, moves)
    key = "Each cell shows the steps from it. A red 4+2 is two more than the four that it needs."
    return captioned(shapes, title, [summary, key])
