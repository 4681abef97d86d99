"""The graph in the viewer, with one walk lit up."""

import math
from collections import Counter

import pygame

from gnp_agent.explaining.diagram import Diagram
from gnp_agent.explaining.rules import RuleWriter
from gnp_agent.explaining.words import NodeWords
from gnp_agent.graph.policy import Branch, GraphPolicy, Walk
from gnp_agent.pictures import layout as sizes
from gnp_agent.pictures.graphs import card_shapes, graph_shapes, link_shapes
from gnp_agent.pictures.layout import Card, Layout, Link, lay_out
from gnp_agent.pictures.shapes import MAX_PIXELS, Box, Point, Shape, mix, paint
from gnp_agent.viewer.stamps import NIGHT, painted

_UNLIT = NIGHT._replace(ink="#c3cad8", line="#6f7a92", tint=0.2)
_MARGIN, _LARGEST_SCALE, _CLOSE_SCALE = 18, 1.5, 1.25
_DOT_SPACING = 7


class GraphPane:
    def __init__(self, policy: GraphPolicy, uses: Counter[Branch]) -> None:
        self._words, self._uses = NodeWords(policy), uses
        self._writer = RuleWriter(self._words)
        self.diagram = Diagram(self._words, uses)
        self._drawn_for: tuple[object, ...] = ()

    def include(self, walk: Walk) -> None:
        """Make sure that the picture has these branches, which its survey may not have met."""
        if any(branch not in self._uses for branch in walk):
            self._uses.update(walk)
            self.diagram = Diagram(self._words, self._uses)

    def reason(self, walk: Walk) -> list[str]:
        """What the judgments in the picture found on this walk."""
        shown = {n: [branch] for n, branch in walk if self._words.judges[n] and n in self.diagram.vertices}
        return [str(condition) for condition in self._writer.conditions(shown)]

    def lit(self, walk: Walk) -> list[tuple[Card, Link]]:
        """The cards that a walk passes, each with the link by which it leaves."""
        passed: list[tuple[Card, Link]] = []
        for node, branch in walk:
            if self._words.judges[node]:
                card = self.layout.homes.get(node)
            else:
                card = self._card_of_action(node, passed[-1][1] if passed else None)
            if card:
                passed += [(card, link) for link in card.links if branch in link.way.branches]
        return passed

    def _card_of_action(self, node: int, reached_by: Link | None) -> Card | None:
        if reached_by and not reached_by.tagged:
            return reached_by.cards[-1]
        homes, place = self.layout.homes, self.diagram.place
        return homes.get(node) or next((homes[twin] for twin in homes if place(twin) == place(node)), None)

    def draw(self, surface: pygame.Surface, box: pygame.Rect, walk: Walk, colour: str, close: bool) -> None:
        """Draw the whole graph; or, if `close`, the part around the walk."""
        if self._drawn_for != (self.diagram, box.size, close):
            self._drawn_for = (self.diagram, box.size, close)
            self._prepare(box, close)
        passed, scale = self.lit(walk), self.scale
        if passed:
            cards = [pygame.FRect(card.x, card.y, card.width, card.height) for card, _ in passed]
            self._focus = pygame.Vector2(cards[0].unionall(cards).center)
        place = self._ground.get_rect(topleft=box.center - (self._focus + (_MARGIN, _MARGIN)) * scale)  # noqa: RUF005
        # Centred on an axis where it fits, and otherwise with no gap at either end.
        spare = [abs(place.width - box.width), abs(place.height - box.height)]
        place.clamp_ip(
            box.inflate(*(2 * gap * (a > b) for gap, a, b in zip(spare, place.size, box.size, strict=True)))
        )
        place.centerx = box.centerx if place.width <= box.width else place.centerx
        place.centery = box.centery if place.height <= box.height else place.centery
        origin = pygame.Vector2(place.topleft) + (self._inset, self._inset)  # noqa: RUF005
        surface.set_clip(box)
        surface.blit(self._ground, place)
        for card, link in passed:
            if (link, colour) not in self._lights:
                self._lights[link, colour] = painted(_light(card, link, colour), scale)
            image, corner = self._lights[link, colour]
            surface.blit(image, origin + corner)
        for (card, link), (following, _) in zip(passed, passed[1:], strict=False):  # noqa: RUF007
            if link.tagged:
                for point in _jump((card.x + card.width, card.outlet(link)), (following.x, following.inlet)):
                    pygame.draw.aacircle(surface, colour, origin + pygame.Vector2(point) * scale, 2)
        surface.set_clip(None)

    def _prepare(self, box: pygame.Rect, close: bool) -> None:
        self.layout: Layout = lay_out(self.diagram, box.width - 2 * _MARGIN, box.height - 2 * _MARGIN)
        width, height = self.layout.width + 2 * _MARGIN, self.layout.height + 2 * _MARGIN
        fitting = min(box.width / width, box.height / height, _LARGEST_SCALE)
        closest = min(_CLOSE_SCALE, math.sqrt(MAX_PIXELS / (width * height)))
        self.scale = scale = max(fitting, closest) if close else fitting
        self._inset = math.floor(_MARGIN * scale)
        corner = -self._inset / scale
        bounds = (corner, corner, corner + width, corner + height)
        image = paint(graph_shapes(self.layout, _UNLIT), bounds, scale, NIGHT.ground)
        self._ground = pygame.Surface(image.size, depth=32)
        self._ground.blit(pygame.image.frombytes(image.tobytes(), image.size, "RGB"))
        self._lights: dict[tuple[Link, str], tuple[pygame.Surface, tuple[int, int]]] = {}
        self._focus = pygame.Vector2()


def _light(card: Card, link: Link, colour: str) -> list[Shape]:
    """A card as it looks when a walk leaves it by this link."""
    theme, judges = NIGHT._replace(ink="#ffffff", faint="#e4e8f0", tint=0.5), card.height > sizes.PILL
    shapes = card_shapes(card, theme)
    if judges:
        top = card.outlet(link) - sizes.ROW / 2
        shapes.append(Box(card.x, top, card.width, sizes.ROW, mix(NIGHT.card, colour, 0.45)))
    for other in card.links:
        if other is not link:
            shapes += link_shapes(other, _UNLIT._replace(ink=NIGHT.faint), _UNLIT.line, 1)[
                : None if other.tagged else 1
            ]
    radius = 4 if judges else sizes.PILL / 2 + 1
    shapes.append(Box(card.x - 1.5, card.y - 1.5, card.width + 3, card.height + 3, None, colour, radius, 2.5))
    return shapes + link_shapes(link, theme, colour, 4)


def _jump(start: Point, end: Point) -> list[Point]:
    """Dots along a curve that leaves one card to the right and enters another from the left."""
    a, d = complex(*start), complex(*end)
    b, c = a + 70, d - 70
    count = round((abs(d - a) + 80) / _DOT_SPACING)
    parts = (step / count for step in range(count + 1))
    dots = ((1 - t) ** 3 * a + 3 * (1 - t) * t * ((1 - t) * b + t * c) + t**3 * d for t in parts)
    return [(dot.real, dot.imag) for dot in dots]
