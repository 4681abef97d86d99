"""A graph in many episodes of one of our games at once, with the walk of every agent in every step.

It calls only kernels that training has compiled, so a first run's picture compiles nothing more.
"""

from collections.abc import Iterator

import numpy as np

from gnp_agent.explaining.playback import episode_key
from gnp_agent.policies.batch import new_rollout_state
from gnp_agent.policies.graph.policy import GraphPolicy, Walk
from gnp_agent.rollout.replay import game_keys
from gnp_agent.rollout.task import Task


def walks_in(task: Task, policy: GraphPolicy, episodes: range) -> Iterator[tuple[int, list[Walk]]]:
    """For each step of each episode: the episode, and each agent's walk. The task must compile the policy."""
    game, policies = task.game, policy.one_agent_batch
    assert game
    live, agents = np.array(episodes), game.agents
    batch = game.started(game_keys(task, np.array([episode_key(task, each) for each in episodes], np.uint64)))
    judgments = np.zeros((agents, len(game.judgments), len(live)), np.uint16)
    actions = np.zeros((agents, len(live)), np.uint16)
    rewards, terminated = np.zeros(len(live)), np.zeros(len(live), bool)
    # Each agent walks in a lane of its own, so that it marks its own transited branches.
    lanes = new_rollout_state(policies, actions.size, policies.new_results(actions.size), compiled_game=True)
    lanes.request[:] = np.arange(actions.size)
    nodes = lanes.memory.reshape(-1, agents)
    nodes[:] = np.resize(policy.starts, agents)
    for _ in range(task.step_limit):
        count, starts = len(live), nodes.tolist()
        game.rules.observe(batch, count, judgments)
        lanes.judgments[0, :-1] = judgments.transpose(1, 2, 0).reshape(len(game.judgments), -1)
        lanes.transited[:] = 0
        policies.decide(policies.data, lanes, count * agents)
        transited = lanes.transited.reshape(len(nodes), agents, -1)
        for place, episode in enumerate(live.tolist()):
            yield episode, list(map(policy.walk_from, starts[place], transited[place]))
        actions[:] = lanes.actions.reshape(-1, agents).T
        game.rules.step(batch, count, actions, rewards, terminated)
        going = np.flatnonzero(~terminated[:count])
        if not len(going):
            return
        if len(going) < count:
            live = live[going]
            for by_episode in (batch.boards, batch.pieces.T, nodes):
                by_episode[: len(going)] = by_episode[going]
