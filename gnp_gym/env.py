"""The Gymnasium env of any game: a batch of one episode."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete, MultiDiscrete

from gnp_gym.checks import checked_actions, one_of
from gnp_gym.episodes import Episodes
from gnp_gym.game import TALLY, Game, episode_key


class GridEnv(gymnasium.Env):
    """A team as one agent: observations and actions are those of its members, one after another."""

    metadata = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 6}  # noqa: RUF012

    def __init__(
        self, game: Game, observation: str, render_mode: str | None, lone_action: bool = False
    ) -> None:
        self.game = game
        self.observation = one_of("observation", observation, ("judgments", "grid"))
        self.render_mode = one_of("render_mode", render_mode, (None, *self.metadata["render_modes"]))
        self.observation_space = MultiDiscrete(
            [len(values) for values in game.judgments.values()] * game.agents
        )
        self._choices = len(game.actions)
        self.action_space = (
            Discrete(self._choices) if lone_action else MultiDiscrete([self._choices] * game.agents)
        )
        self._action_shape = () if lone_action else (game.agents,)
        self._episodes = Episodes(game, 1)
        self.batch = self._episodes.batch

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        key = episode_key(self.np_random)
        self._episodes.start([0], [self.game.chosen_key(options, key) if options else key])
        self.steps = 0
        return self._observe(), {self.game.tally: 0}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not hasattr(self, "steps"):
            raise ResetNeeded("call reset() before step()")
        episodes = self._episodes
        episodes.actions[:, 0] = checked_actions(action, self._action_shape, self._choices)
        episodes.step()
        info = {self.game.tally: self.batch.pieces.item(TALLY, 0)}
        return self._observe(), episodes.rewards.item(), episodes.terminated.item(), False, info

    def _observe(self) -> np.ndarray:
        self._episodes.observe()
        return self._episodes.judgments.ravel().astype(np.int64)
