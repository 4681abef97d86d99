"""Tileworld-v0."""

from typing import Any

from gnp_gym.env import GridEnv
from gnp_gym.tileworld.game import Tileworld


class TileworldEnv(GridEnv):
    game: Tileworld

    def __init__(
        self, observation: str = "judgments", render_mode: str | None = None, **options: Any
    ) -> None:
        super().__init__(Tileworld(**options), observation, render_mode)
