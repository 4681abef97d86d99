"""The mutation operators, compiled. Each changes what a parent transited, and may claim unused nodes."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from gnp_agent.policies.graph.sampling import FIRST_OUTCOME, KEPT, NODE
from gnp_gym.core.compiled import inline, section, subroutine
from gnp_gym.core.randomness import below, fraction

REWIRE, SPLICE, REMEMBER, BYPASS, SINGLE_OUT, NUDGE, ROLE = range(7)
NONE = -1
MOST_RIVALS = 64


class NodeLayout(NamedTuple):
    """The nodes that all graphs share, in the paper's layout."""

    functions: np.ndarray  # int64 [node]
    first_branch: np.ndarray  # int64 [node + 1]
    judgment_nodes: int
    judgments: int
    actions: int
    judgment_cap: int


class Odds(NamedTuple):
    """The chances of the choices within an edit."""

    jump: float = 0.15  # a new target is any node in use, not an action
    own_node: float = 0.0  # an action gets a node of its own, even if an equal one exists
    detour: float = 0.35  # an action does not return to the start
    invert: float = 0.2  # a splice changes all outcomes but one
    stop: float = 0.6  # singling out stops early, at each judgment
    other_action: float = 0.3  # remembering also changes the action
    condition: float = 0.3  # remembering changes the next step on one outcome only
    opening: float = 0.0  # singling out an episode's first step changes first steps alone
    redirect: float = 0.3  # every branch to the old target follows the edited one


class Draft(NamedTuple):
    """One child while it is edited, and what its parent did."""

    connections: np.ndarray  # uint16 [branch]
    starts: np.ndarray  # uint16 [role]
    role: int  # whose start new actions return to
    taken: np.ndarray  # bool [node]: not free to be claimed
    used: np.ndarray  # int64: the nodes that the parent transited
    transited: np.ndarray  # uint64 [episode, word]
    situations: np.ndarray  # uint16 [episode, KEPT, FIRST_OUTCOME + judgment]
    focus: int  # the episode to improve
    action: int  # for a new processing node
    remembers: bool  # singling out changes the step after its situation
    listed: np.ndarray  # int64, scratch
    depths: np.ndarray  # int64 [node], scratch
    stream: np.ndarray


@inline
def _holds(bits: np.ndarray, branch: int) -> bool:
    return bool(bits[branch >> 6] >> uint64(branch & 63) & uint64(1))


@inline
def _any_branch(layout: NodeLayout, draft: Draft, node: int) -> int:
    first = layout.first_branch[node]
    return first + below(draft.stream, layout.first_branch[node + 1] - first)


@subroutine
def _claim(layout: NodeLayout, draft: Draft, function: int, target: int) -> int:
    """A free node with this function, with all its branches led to `target`; or NONE."""
    first, end, stride = function, layout.judgment_nodes, layout.judgments
    if function >= layout.judgments:
        first, end, stride = end + function - layout.judgments, len(layout.functions), layout.actions
    for node in range(first, end, stride):
        if not draft.taken[node]:
            draft.taken[node] = True
            for branch in range(layout.first_branch[node], layout.first_branch[node + 1]):
                draft.connections[branch] = target
            return node
    return NONE


@subroutine
def _new_target(layout: NodeLayout, draft: Draft, odds: Odds, old: int) -> int:
    """Mostly an action, after which the walk starts over."""
    elsewhere = draft.used[below(draft.stream, len(draft.used))]
    if fraction(draft.stream) < odds.jump:
        return elsewhere
    function, after = layout.judgments + draft.action, int64(draft.starts[draft.role])
    if fraction(draft.stream) < odds.detour:
        beyond = int64(draft.connections[_any_branch(layout, draft, old)])
        after = (old, elsewhere, beyond)[below(draft.stream, int64(3))]
    if fraction(draft.stream) >= odds.own_node:
        for node in draft.used:
            same = (
                layout.functions[node] == function and draft.connections[layout.first_branch[node]] == after
            )
            if same and node != old:
                return node
    node = _claim(layout, draft, function, after)
    return elsewhere if node == NONE else node


@subroutine
def _splice(layout: NodeLayout, draft: Draft, odds: Odds, old: int) -> int:
    """A new judgment that still leads to `old` on all its outcomes but one."""
    target = _new_target(layout, draft, odds, old)
    usual, exception = (target, old) if fraction(draft.stream) < odds.invert else (old, target)
    node = _claim(layout, draft, below(draft.stream, layout.judgments), usual)
    if node == NONE:
        return target
    draft.connections[_any_branch(layout, draft, node)] = exception
    return node


@subroutine
def _remember(layout: NodeLayout, draft: Draft, odds: Odds, old: int) -> int:
    """An action with a node of its own, so that the step after it can differ from others."""
    if old < layout.judgment_nodes:
        return _new_target(layout, draft, odds, old)
    after, function = int64(draft.connections[layout.first_branch[old]]), layout.functions[old]
    if fraction(draft.stream) < odds.other_action:
        function = layout.judgments + below(draft.stream, layout.actions)
    if fraction(draft.stream) < odds.condition:
        after = _splice(layout, draft, odds, after)
    else:
        after = _new_target(layout, draft, odds, after)
    node = _claim(layout, draft, function, after)
    return after if node == NONE else node


@subroutine
def _last_judgment(layout: NodeLayout, draft: Draft, situation: np.ndarray) -> tuple[int, int]:
    """The branch that settles the action in a situation, or NONE; and how many judgments come to it."""
    node, branch, depth = int64(situation[NODE]) - 1, NONE, 0
    while 0 <= node < layout.judgment_nodes and depth < layout.judgment_cap:
        branch = layout.first_branch[node] + situation[FIRST_OUTCOME + layout.functions[node]]
        node, depth = int64(draft.connections[branch]), depth + 1
    return branch, depth


@inline
def _rival_outcome(draft: Draft, index: int, judgment: int) -> int:
    episode, kept = divmod(draft.listed[index], KEPT)
    return draft.situations[episode, kept, FIRST_OUTCOME + judgment]


@section
def _list_rivals(layout: NodeLayout, draft: Draft, branch: int) -> int:
    """List the situations that this branch settles, and return their number."""
    count, episodes = int64(0), len(draft.transited)
    first = below(draft.stream, episodes)
    for offset in range(episodes):
        episode = (first + offset) % episodes
        if count + KEPT <= MOST_RIVALS and _holds(draft.transited[episode], branch):
            for kept in range(KEPT):
                draft.listed[count] = episode * KEPT + kept
                count += _last_judgment(layout, draft, draft.situations[episode, kept])[0] == branch
    return count


@subroutine
def _single_out(
    layout: NodeLayout, draft: Draft, odds: Odds, situation: np.ndarray, branch: int, room: int, rivals: int
) -> None:
    """Add the judgments that tell a situation from its listed rivals, and change its action alone."""
    old = int64(draft.connections[branch])
    for _ in range(room):
        best, most = int64(0), 0.0
        for judgment in range(layout.judgments):
            apart = 0
            for index in range(rivals):
                apart += _rival_outcome(draft, index, judgment) != situation[FIRST_OUTCOME + judgment]
            merit = apart * (1 + fraction(draft.stream))
            if merit > most:
                best, most = judgment, merit
        node = _claim(layout, draft, best, old) if most and fraction(draft.stream) >= odds.stop else NONE
        if node == NONE:
            break
        outcome, left = situation[FIRST_OUTCOME + best], int64(0)
        draft.connections[branch], branch = node, layout.first_branch[node] + outcome
        for index in range(rivals):
            alike = _rival_outcome(draft, index, best) == outcome
            draft.listed[left] = draft.listed[index]
            left += alike
        rivals = left
    if draft.remembers:
        draft.connections[branch] = _remember(layout, draft, odds, old)
    else:
        draft.connections[branch] = _new_target(layout, draft, odds, old)


@section
def _list_openings(draft: Draft) -> int:
    """List episodes' first situations, and return their number."""
    count = min(len(draft.transited), MOST_RIVALS)
    for episode in range(count):
        draft.listed[episode] = episode * KEPT
    return count


@section
def _choose_branch(layout: NodeLayout, draft: Draft) -> int:
    """A branch of the focus episode; more likely one that other episodes do without."""
    count = int64(0)
    for node in draft.used:
        for branch in range(layout.first_branch[node], layout.first_branch[node + 1]):
            draft.listed[count] = branch
            count += _holds(draft.transited[draft.focus], branch)
    for _ in range(3):
        branch = draft.listed[below(draft.stream, count)]
        if not _holds(draft.transited[below(draft.stream, len(draft.transited))], branch):
            break
    return branch


@section
def _redirect(layout: NodeLayout, draft: Draft, old: int, new: int) -> None:
    for node in draft.used:
        for branch in range(layout.first_branch[node], layout.first_branch[node + 1]):
            if draft.connections[branch] == old:
                draft.connections[branch] = new
    _move_starts(draft, old, new)


@inline
def _move_starts(draft: Draft, old: int, new: int) -> None:
    for role in range(len(draft.starts)):
        if draft.starts[role] == old:
            draft.starts[role] = new


@section
def _give_role(layout: NodeLayout, draft: Draft) -> None:
    """Start one role at an action of its own. That repeats, as the seed of a separate graph, or leads on."""
    node = _claim(layout, draft, layout.judgments + draft.action, int64(draft.starts[draft.role]))
    if node == NONE or fraction(draft.stream) < 0.2:
        node = draft.used[below(draft.stream, len(draft.used))]
    elif fraction(draft.stream) < 0.7:
        draft.connections[layout.first_branch[node]] = node
    draft.starts[draft.role] = node


@section
def runs_out(layout: NodeLayout, draft: Draft) -> bool:
    """Whether some chain of judgments is long enough to reach the cap."""
    count = 0
    for node in range(layout.judgment_nodes):
        draft.listed[count], draft.depths[node] = node, 1
        count += draft.taken[node]
    growing = True
    while growing:
        growing = False
        for node in draft.listed[:count]:
            for branch in range(layout.first_branch[node], layout.first_branch[node + 1]):
                target = draft.connections[branch]
                if target < layout.judgment_nodes and draft.depths[target] <= draft.depths[node]:
                    draft.depths[target], growing = draft.depths[node] + 1, True
                    if draft.depths[target] >= layout.judgment_cap:
                        return True
    return False


@section
def edit(layout: NodeLayout, draft: Draft, odds: Odds, kind: int, place: int) -> int:
    """Edit a branch that the parent transited in the focus episode. Returns it, or NONE for a start."""
    if kind == ROLE:
        _give_role(layout, draft)
        return NONE
    if kind == SINGLE_OUT:
        situation = draft.situations[draft.focus, place]
        if place == 0 and not draft.remembers and fraction(draft.stream) < odds.opening:
            # Ahead of the start, so that later steps stay as they are. A spare branch stands in for it.
            spare = _claim(layout, draft, layout.judgments + draft.action, int64(draft.starts[draft.role]))
            if spare != NONE:
                branch, rivals = layout.first_branch[spare], _list_openings(draft)
                _single_out(layout, draft, odds, situation, branch, layout.judgment_cap - 1, rivals)
                _move_starts(draft, int64(draft.starts[draft.role]), int64(draft.connections[branch]))
            return NONE
        branch, depth = _last_judgment(layout, draft, situation)
        if branch != NONE:
            rivals = _list_rivals(layout, draft, branch)
            _single_out(layout, draft, odds, situation, branch, layout.judgment_cap - 1 - depth, rivals)
            return branch
    branch = _choose_branch(layout, draft)
    old = int64(draft.connections[branch])
    if kind == SPLICE:
        draft.connections[branch] = _splice(layout, draft, odds, old)
    elif kind == REMEMBER:
        draft.connections[branch] = _remember(layout, draft, odds, old)
    elif kind == BYPASS:
        draft.connections[branch] = draft.connections[_any_branch(layout, draft, old)]
    elif kind != NUDGE:
        draft.connections[branch] = _new_target(layout, draft, odds, old)
    if fraction(draft.stream) < odds.redirect:
        _redirect(layout, draft, old, int64(draft.connections[branch]))
    return branch
