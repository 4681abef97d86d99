"""One policy's share of the viewer: its world, its reasons in words, and its graph."""

import functools
import math
import warnings

import numpy as np
import pygame

from gnp_agent.explaining.actions import ActionNames
from gnp_agent.explaining.diagramming import diagram_of
from gnp_agent.explaining.playback import Playback
from gnp_agent.explaining.survey import survey
from gnp_agent.explaining.words import GraphWords
from gnp_agent.pictures.shapes import Box
from gnp_agent.policies.base import Policy
from gnp_agent.policies.graph.policy import GraphPolicy
from gnp_agent.rollout.task import Task
from gnp_agent.support.text import counted, printable
from gnp_agent.viewer.graph_pane import GraphPane
from gnp_agent.viewer.stamps import NIGHT, Pen, glow, stamp
from gnp_gym.core.game import Game
from gnp_gym.rendering.renderer import Renderer
from gnp_gym.rendering.window import has_display

# Our games are surveyed whole unless they are huge. A foreign env may be slow.
_SURVEY_SECONDS = 1.0
_LISTED_AGENTS, _LARGEST_CELL = 4, 90


@functools.lru_cache(4)
def _renderer_within(game: Game, size: tuple[int, int]) -> Renderer:
    """Our games are drawn at the size needed, which is sharper than scaling their frames."""
    (rows, columns), (width, height) = game.shape, size
    cell = min((width - 31) // columns, (height - min(width, height) // 11 - 24) // rows, _LARGEST_CELL)
    return Renderer(game, "rgb_array", max(cell, 2))


class Side:
    def __init__(self, label: str, task: Task, policy: Policy, with_graph: bool = True) -> None:
        self.label, self.task, self.action_name = label, task, ActionNames(policy.interface)
        policy = task.fit(policy)
        self.pane: GraphPane | None = None
        if with_graph and isinstance(policy, GraphPolicy):
            self._words = GraphWords(policy)
            uses = survey(task, policy, seconds=_SURVEY_SECONDS).branch_uses
            self.pane = GraphPane(diagram_of(self._words, uses))
        try:
            with warnings.catch_warnings(action="ignore"):  # Gymnasium's, if the env lacks this mode
                env = task.make(render_mode="rgb_array")
            self.has_frames = "rgb_array" in env.metadata.get("render_modes", ())
        except ValueError:  # it takes no render_mode
            env, self.has_frames = task.make(), False
        self.play = Playback(task, policy, env)

    def draw_world(self, surface: pygame.Surface, box: pygame.Rect, agent: int) -> pygame.Rect:
        """Returns a box as wide as the picture, just under it."""
        env = self.play.env
        if not self.has_frames:
            Pen(surface, box, 15).write("This env draws no frames.", NIGHT.faint)
            return box.move(0, 30)
        inner, renderer = env.unwrapped, getattr(env.unwrapped, "renderer", None)
        if game := self.task.game:
            renderer = _renderer_within(game, box.size)
            frame = renderer.picture(inner.batch, 0, inner.steps, inner.score)
        else:
            frame = self._own_frame()
        image = pygame.image.frombuffer(frame.data, (frame.shape[1], frame.shape[0]), "RGB")
        sharp = game and image.get_width() <= box.width and image.get_height() <= box.height
        place = image.get_rect() if sharp else image.get_rect().fit(box)
        place.midtop = box.midtop
        surface.blit(image if sharp else pygame.transform.smoothscale(image, place.size), place)
        if isinstance(renderer, Renderer) and self.play.interface.agents > 1 and agent in self.play.present:
            painter, scale = renderer.painter, place.width / image.get_width()
            if centre := painter.agent_centres(inner.batch)[agent]:
                radius = max(7, round(0.68 * painter.cell_size * scale))
                ring = Box(-radius, -radius, 2 * radius, 2 * radius, None, glow(agent), radius, 3)
                stamp(surface, pygame.Vector2(centre) * scale + place.topleft, ring)
        return place.move(0, place.height)

    def _own_frame(self) -> np.ndarray:
        try:
            return np.ascontiguousarray(self.play.env.render(), np.uint8)
        except Exception as error:
            advice = ". If it needs a display, use xvfb-run, or for MuJoCo set MUJOCO_GL=egl" * (
                not has_display()
            )
            raise ValueError(f"{self.task.name} could not draw a frame: {error}{advice}") from error

    def write_reasons(self, pen: Pen, chosen: int, steered: bool) -> None:
        """The chosen agent's rule, and then a few of the others' actions."""
        play = self.play
        if play.ended:
            ending = "Finished" if play.terminated else "Out of time"
            pen.write(
                f"{ending} after {counted(play.step, 'step')}, with a return of {play.total:.6g}.", bold=True
            )
            return
        others = [agent for agent in play.present if agent != chosen]
        for agent in [chosen, *others[: _LISTED_AGENTS - 1]]:
            if play.interface.agents > 1:
                pen.write(f"{self.agent_label(agent)}:", glow(agent), True)
            if agent not in play.present:
                pen.write("has left", NIGHT.faint)
            elif agent != chosen:
                pen.write(self.action_words(agent), NIGHT.faint)
            elif steered:
                pen.write("your move")
            else:
                pen.write(f"{reason}:" if (reason := self.reason(agent)) else "")
                pen.write(self.action_words(agent), bold=True)
            if agent == chosen:
                # The others stay put, unless the rule needs more than its usual lines.
                pen.y = max(pen.y, pen.box.top + 3.75 * pen.size) if self.pane and not steered else pen.y
                pen.size = math.ceil(0.85 * pen.size)
            pen.new_line(0.3 * (agent == chosen))

    def agent_label(self, agent: int) -> str:
        name = self.play.name_of(agent)
        label = f"Agent {name}" if isinstance(name, int) else printable(name)
        if self.pane and self._words.roles:
            label += f" (role {agent % len(self._words.policy.starts)})"
        return label

    def reason(self, agent: int) -> str:
        """What the agent's judgments found in this step."""
        if not self.pane:
            return ""
        words = self._words
        _, cells, ending = words.paths.path_of(self.play.walks[agent])
        found = [str(condition) for condition in words.conditions(cells)]
        wanted, name = words.idle, words.idle_name
        if ending.actions:
            wanted, name = words.action(ending.actions[0]), words.lines(ending.actions[0])[0]
        else:
            found.append("out of judgments")
        if wanted is not None and wanted != self.play.action_of(agent):
            found.append(f"{name} is illegal")
        return ", ".join(found)

    def action_words(self, agent: int) -> str:
        return printable(self.action_name(self.play.action_of(agent)))
