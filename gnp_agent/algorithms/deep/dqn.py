"""Deep Q-learning, with Stable-Baselines3's update."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import msgspec
import numpy as np

from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.base import Count, Positive, Rate, check_size
from gnp_agent.algorithms.deep.experience import UNKNOWN, Steps
from gnp_agent.algorithms.deep.learner import DeepLearner, DeepSettings, Weights
from gnp_agent.algorithms.deep.policy import NetworkPolicy
from gnp_agent.algorithms.deep.replay import new_memory, remember, transitions_of
from gnp_agent.algorithms.deep.scaling import Scaling, rescale
from gnp_agent.support.checks import require

if TYPE_CHECKING:
    from gnp_agent.algorithms.deep.q_network import QNetwork

# With no `buffer_size`, the replay buffer holds this many rows, or fewer if they would pass so many inputs.
USUAL_BUFFER, USUAL_BUFFER_INPUTS = 100_000, 10_000_000
# Exploration has fallen to `final_epsilon` by this share of the run, even if that is before `epsilon_steps`.
EXPLORING_SHARE = 0.3
SHORT_PATHS = {
    "steps_per_update": 8,
    "target_interval": 30,
    "learning_rate": 0.003,
    "discount": 0.9,
    "lookahead": 1,
    "epsilon_steps": 5000,
}


@dataclass(frozen=True)
class DQNSettings(DeepSettings):
    rollout_steps: Annotated[int, msgspec.Meta(ge=2, le=1_000_000)] = 16
    buffer_size: Annotated[int, msgspec.Meta(ge=2, le=100_000_000)] | None = None  # in steps of one agent
    batch_size: Positive = 128
    steps_per_update: Positive = 4  # env steps for each gradient step
    learning_starts: Count = 1000  # env steps before the first
    target_interval: Positive = 100  # gradient steps between copies to the target network
    lookahead: Annotated[int, msgspec.Meta(ge=1, le=100)] = 3  # the n of n-step returns
    # The chance of a random action falls from 1 to `final_epsilon`, over so many env steps.
    epsilon_steps: Annotated[int, msgspec.Meta(ge=1, le=10**12)] = 20_000
    final_epsilon: Rate = 0.05


class DQN(DeepLearner):
    """Stable-Baselines3's DQN, with one network for all agents. It needs the extra `ppo`."""

    name = "dqn"
    Settings = DQNSettings
    defaults: ClassVar = {
        "Woods1": SHORT_PATHS,
        "maze": SHORT_PATHS,
        "Tileworld": {
            "envs": 32,
            "rollout_steps": 64,
            "batch_size": 256,
            "steps_per_update": 32,
            "target_interval": 50,
            "learning_rate": 0.002,
            "discount": 0.9,
            "memory": 3,
            "epsilon_steps": 50_000,
            "round_evaluations": 50,
        },
    }
    default_steps: ClassVar = {"Tileworld": 1_500_000, "Woods1": 100_000, "maze": 100_000, "other": 200_000}
    state = ("memory", "stored", "updates", "reward_unit", *DeepLearner.state)
    model: "QNetwork"

    def __init__(self, arena: Arena, settings: DQNSettings, rng: np.random.Generator) -> None:
        super().__init__(arena, settings, rng)
        inputs, actions = self.layout.sizes[[0, -1]].tolist()
        rows = settings.buffer_size or min(USUAL_BUFFER, USUAL_BUFFER_INPUTS // inputs)
        check_size(rows * (inputs + actions) + settings.batch_size * int(self.layout.sizes.max()))
        self.memory = new_memory(inputs, actions if self.reader.interface.mask else 0, rows)
        self.stored = self.updates = 0  # the rows that the memory was given, and the gradient steps taken
        self.reward_unit = 0.0  # the mean size of the first rewards that were not zero
        self._first_epsilon = 1.0

    def continuous_components(self) -> None:
        return None

    def new_model(self) -> "QNetwork":
        from gnp_agent.algorithms.deep.q_network import QNetwork

        return QNetwork(self.layout, self.rng)

    def adopt(self, policy: NetworkPolicy) -> Weights:
        require(
            policy.actor.layout.listed, "dqn picks among listed actions, but this network computes its own"
        )
        self._first_epsilon = self.settings.final_epsilon
        return super().adopt(policy)

    def exploration(self) -> tuple[np.ndarray, float]:
        settings, arena = self.settings, self.arena
        done = min(1, max(arena.steps / settings.epsilon_steps, arena.progress / EXPLORING_SHARE))
        return np.zeros(1), float(self._first_epsilon + done * (settings.final_epsilon - self._first_epsilon))

    def update(self, steps: Steps, earlier: Scaling) -> None:
        from gnp_agent.algorithms.deep.q_network import Replay

        settings = self.settings
        rescale(self.memory.inputs[: self.stored], self.layout, earlier, self.scaling)
        new = transitions_of(steps, settings.discount, settings.lookahead)
        remember(self.memory, self.stored, new)
        self.stored += len(new.actions)
        if self.arena.steps < settings.learning_starts:
            return
        if not self.reward_unit and len(paid := self.memory.rewards[self.memory.rewards != 0]):
            self.reward_unit = float(abs(paid).mean())
        replay = Replay(self.memory, self.reward_unit or 1.0, self.rng)
        end = self.updates + -(-np.count_nonzero(steps.successors != UNKNOWN) // settings.steps_per_update)
        while self.updates < end and len(replay.rows):
            until_copy = settings.target_interval - self.updates % settings.target_interval
            minibatches = int(min(end - self.updates, until_copy))
            self.model.update(replay, minibatches, settings.batch_size)
            self.updates += minibatches
            if minibatches == until_copy:
                self.model.refresh_target()

    def check_state(self) -> None:
        memory, choices = self.memory, range(self.layout.sizes[-1])
        require(
            all(isinstance(count, int) and count >= 0 for count in (self.stored, self.updates))
            and np.isin(memory.actions, [UNKNOWN, *choices]).all()
            and 0 <= memory.successors.min() <= memory.successors.max() < len(memory.actions),
            "its replay buffer is malformed",
        )
        super().check_state()
