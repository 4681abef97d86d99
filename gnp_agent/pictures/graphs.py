"""Draws a laid-out graph, and writes the same diagram as DOT."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gnp_agent.explaining.diagram import Diagram, Vertex
from gnp_agent.pictures import layout as sizes
from gnp_agent.pictures.layout import Card, Layout, Link, lay_out
from gnp_agent.pictures.shapes import Box, Picture, Shape, Text, arrow, mix, shortened

ACTION_COLOURS = ("#2fa36b", "#e0a020", "#a070e0", "#8a93a5", "#e06666", "#25a8c4", "#d870b0", "#93ad2b")
JUDGMENT_COLOUR = "#4f86d9"


class Theme(NamedTuple):
    ground: str
    card: str
    ink: str
    faint: str
    line: str
    tint: float  # how much of its colour a card's title takes


PAPER = Theme("#ffffff", "#f6f8fb", "#1c2230", "#667085", "#4a5670", 0.28)


def stroke_for(uses: int, most: int) -> float:
    return 0.8 + 4.2 * math.sqrt(uses / most)


def _colour(vertex: Vertex) -> str:
    return JUDGMENT_COLOUR if vertex.judges else ACTION_COLOURS[vertex.kind % len(ACTION_COLOURS)]


def card_shapes(card: Card, theme: Theme) -> list[Shape]:
    vertex = card.vertex
    assert vertex
    colour = _colour(vertex)
    tint, border = mix(theme.card, colour, theme.tint), mix(theme.card, colour, 2 * theme.tint)
    box, tip = (card.x, card.y, card.width, card.height), f"node {vertex.node}: {vertex.title}"
    indent = sizes.title_indent(vertex)
    room = card.width - indent - sizes.PADDING
    shapes: list[Shape] = []
    if vertex.judges:
        shapes += [
            Box(*box, theme.card, radius=3),
            Box(card.x, card.y, card.width, sizes.HEADER - 1, tint, radius=3, tip=tip),
            Box(*box, None, border, 3),
        ]
    else:
        shapes.append(Box(*box, tint, border, sizes.PILL / 2, tip=tip))
        room -= sizes.TAG * any(link.tagged for link in card.links)
    title = shortened(vertex.title, room, sizes.TITLE_SIZE)
    return [
        *shapes,
        Text(card.x + sizes.PADDING, card.inlet, str(vertex.node), sizes.NUMBER_SIZE, theme.faint),
        Text(card.x + indent, card.inlet, title, sizes.TITLE_SIZE, theme.ink),
    ]


def link_shapes(link: Link, theme: Theme, colour: str, stroke: float) -> list[Shape]:
    """A branch's label, and its line or its tag."""
    card, way = link.cards[0], link.way
    y, right = card.outlet(link), card.x + card.width - sizes.PADDING
    label = shortened(way.label, card.width - 2 * sizes.PADDING - sizes.TAG * link.tagged, sizes.LABEL_SIZE)
    shapes: list[Shape] = [Text(card.x + sizes.PADDING, y, label, sizes.LABEL_SIZE, theme.ink)] * bool(label)
    if not link.tagged:
        return shapes + arrow(link.points(), colour, stroke)
    number = Text(right, y, str(way.target), sizes.NUMBER_SIZE, theme.ink, True, "end")
    tip = right - 7 * len(number.text) - 2
    return [*shapes, *arrow([(right - sizes.TAG + 5, y), (tip, y)], colour, min(stroke, 4)), number]


def graph_shapes(layout: Layout, theme: Theme) -> list[Shape]:
    most, start = layout.diagram.most_uses, layout.cards[0]
    shapes = [shape for card in layout.cards for shape in card_shapes(card, theme)]
    for link in sorted(
        (link for card in layout.cards for link in card.links), key=lambda each: each.way.uses
    ):
        stroke = stroke_for(link.way.uses, most) if layout.diagram.weighted else 1.4
        shapes += link_shapes(link, theme, mix(theme.ground, theme.line, 0.45 + 0.11 * stroke), stroke)
    return [*shapes, Text(start.x + 2, start.y - 8, "start", sizes.LABEL_SIZE, theme.faint)]


def captioned(shapes: Sequence[Shape], title: str, notes: Sequence[str]) -> Picture:
    """A picture of shapes that begin at (0, 0), under a heading."""
    top = -30 - 17 * len(notes)
    lines = [Text(0, top + 4 + 17 * row, note, 11, PAPER.faint) for row, note in enumerate(notes, 1)]
    return Picture([Text(0, top, shortened(title, 900, 15, True), 15, PAPER.ink, True), *lines, *shapes])


def graph_picture(diagram: Diagram, title: str, notes: Sequence[str]) -> Picture:
    key = "Boxes judge and pills act. A short arrow with a number goes on at that node."
    return captioned(graph_shapes(lay_out(diagram, 1500, 950), PAPER), title, [*notes, key])


def _quoted(text: str) -> str:
    # Graphviz reads both escapes and HTML entities in labels.
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def dot(diagram: Diagram, title: str) -> str:
    lines = [
        f'graph [label={_quoted(title)}, labelloc=t, rankdir=LR, fontname="Helvetica"]',
        'node [shape=box, fontname="Helvetica"]',
        'edge [fontname="Helvetica"]',
        "start [shape=plaintext]",
        f"start -> {diagram.start}",
    ]
    most = diagram.most_uses
    for node, vertex in diagram.vertices.items():
        colour = _colour(vertex)
        style, fill = "filled" if vertex.judges else "filled,rounded", mix(PAPER.card, colour, PAPER.tint)
        lines.append(
            f'{node} [label={_quoted(f"{node}: {vertex.title}")}, style="{style}", fillcolor="{fill}"]'
        )
        lines += [
            f"{node} -> {way.target} [label={_quoted(way.label)}, penwidth={stroke_for(way.uses, most):.2f}]"
            for way in vertex.exits
        ]
    return "digraph policy {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"
