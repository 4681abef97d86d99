"""Maze-v0, and Maze-<Name>-v0 for each classic maze."""

from typing import Any

from gnp_gym.env import GridEnv
from gnp_gym.maze.game import Maze


class MazeEnv(GridEnv):
    game: Maze

    def __init__(
        self, observation: str = "judgments", render_mode: str | None = None, **options: Any
    ) -> None:
        game = Maze(**options)
        super().__init__(game, observation, render_mode, lone_action=game.agents == 1)
