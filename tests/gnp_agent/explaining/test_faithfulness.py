"""Over random graphs on every kind of interface: rules, pictures and the exported file match the policy."""

import ast
import dataclasses
import re
import subprocess
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import gnp_agent
from gnp_agent.envs import spaces as deriving
from gnp_agent.envs.action_spaces import actions_of
from gnp_agent.envs.calibration import reader_for
from gnp_agent.envs.interface import Interface, Judgment, Mask
from gnp_agent.envs.reader import Reader, views
from gnp_agent.explaining.actions import plain
from gnp_agent.explaining.diagramming import diagram_of
from gnp_agent.explaining.rules import rules_of
from gnp_agent.explaining.words import GraphWords
from gnp_agent.policies.graph.kinds import ComputedAction, Sum, WeightedJudgment
from gnp_agent.policies.graph.policy import Graph, GraphPolicy
from gnp_agent.policies.graph.rules import count_rules
from gnp_agent.rollout.task import Task

# As float32, each of these lies on the other side of itself as float64, or exactly on it.
EDGES = [-0.3, 0.0, 0.1, 0.5, 0.7]
BOX = spaces.Box(-1, 1, (2, 2), np.float32)
FEW = spaces.MultiDiscrete([3, 2, 4], start=[-1, 5, 0])
NESTED = spaces.Dict({"a": spaces.Tuple([spaces.Discrete(3, start=2), BOX]), "b": spaces.MultiBinary(2)})
OWN = {"odd": lambda view: bool(view[0] % 2), "sum": lambda view: float(sum(view)) / 10}
# (one agent's observations, its actions, the team, the user's own judgments)
CASES = {
    "offsets": (FEW, spaces.Discrete(4, start=-2), "alone", None),
    "one value": (spaces.Discrete(6), spaces.MultiBinary(2), "alone", None),
    "thresholds": (BOX, spaces.Box(-2, 2, (2, 1), np.float32), "alone", None),
    "leaves": (NESTED, spaces.MultiDiscrete([5, 5, 5]), "alone", None),
    "joint": (FEW, spaces.Discrete(3), "joint", None),
    "named": (NESTED, spaces.Box(0, 1, (2,), np.float64), "named", None),
    "named offsets": (FEW, spaces.Discrete(3), "named", None),
    "masked": (BOX, spaces.Discrete(4), "alone", None),
    "masked named": (FEW, spaces.Discrete(3), "named", None),
    "masked listed": (NESTED, spaces.MultiDiscrete([2, 3]), "listed", None),
    "masked inside": (
        spaces.Dict(cue=FEW, action_mask=spaces.MultiBinary(3)),
        spaces.Discrete(3),
        "alone",
        None,
    ),
    "dict of actions": (
        BOX,
        spaces.Dict(a=spaces.Tuple([BOX, spaces.MultiBinary(2)]), b=spaces.Discrete(3)),
        "alone",
        None,
    ),
    "tuple of actions": (
        FEW,
        spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=1)]),
        "listed",
        None,
    ),
    "packed": (spaces.Discrete(24), spaces.Discrete(3), "alone", None),
    "own": (FEW, spaces.Discrete(3), "alone", OWN),
    "own joint": (FEW, spaces.Discrete(3), "joint", OWN),
    "own named": (FEW, spaces.Discrete(3), "named", OWN),
}
NAMES = ("red", 7, "blue")


def reader_of(case, rng):
    observed, acted, team, own = CASES[case]
    mask = Mask("observation" if "inside" in case else "info") if "masked" in case else None
    judgments = [Judgment("odd", ("no", "yes")), Judgment("sum", ("a", "b"), thresholds=(0,))]
    judgments = [
        Judgment(each.name, ("low", "middle", "high"), thresholds=(0.1, 0.5)) if each.thresholds else each
        for each in (judgments if own else deriving.judgments_of(observed, mask))
    ]
    if case == "packed":
        judgments = [deriving.numbered(name, 0, count) for name, count in zip("abc", (2, 3, 4), strict=True)]
    actions = actions_of(acted)
    actions = dataclasses.replace(actions, idle=int(rng.integers(len(actions.names))))
    leaves = tuple(keys for keys, _ in deriving.judged_leaves(observed, mask))
    agents, names = 1 if team == "alone" else 3, NAMES * (team == "named")
    interface = Interface(tuple(judgments), actions, 4, "", agents, team, names, leaves, bool(own))
    return Reader(dataclasses.replace(interface, mask=mask, packed=case == "packed"), own)


def random_graph(reader, rng):
    interface = reader.interface
    judgments, actions = interface.judgments, interface.actions
    count, functions, connections, numbers = int(rng.integers(1, 20)), [], [], {}

    def weights():
        chosen = rng.choice([0, 0, 0, 1, -1, 0.3, -2.5], len(judgments))
        return tuple((chosen if rng.random() < 0.7 else np.eye(len(judgments))[0]).tolist())

    for node in range(count):
        kind, branches = rng.choice(["judges", "weighs", "acts", "computes"], p=[0.45, 0.15, 0.3, 0.1]), 1
        if kind == "judges":
            function = int(rng.integers(len(judgments)))
            branches = len(judgments[function].outcomes)
            held = rng.choice(EDGES, 2).tolist() if judgments[function].thresholds else []
        elif kind == "acts":
            function = len(judgments) + int(rng.integers(len(actions.names)))
            held = rng.choice([-3, 0.1, 0.5, 6], len(actions.low) * actions.adjustable).tolist()
        else:
            sums = [
                Sum(weights(), rng.choice(EDGES))
                for _ in (actions.low if actions.adjustable else actions.names)
            ]
            made = (
                ComputedAction(tuple(sums))
                if kind == "computes"
                else WeightedJudgment(weights(), sums[0].constant)
            )
            function, held, branches = (
                made.function(interface),
                list(map(float, made.numbers)),
                1 + made.judges,
            )
        functions.append(function)
        # Few targets, so that outcomes often lead to the same one.
        connections.append(rng.choice(rng.integers(count, size=3), branches).tolist())
        numbers[str(node)] = held
    cap, starts = int(rng.integers(1, 9)), rng.integers(count, size=rng.integers(1, 3)).tolist()
    return GraphPolicy(reader, Graph(functions, connections, cap, starts[0], numbers, starts))


def sample(space, rng):
    if isinstance(space, spaces.Dict):
        return {key: sample(part, rng) for key, part in reversed(space.spaces.items())}
    if isinstance(space, spaces.Tuple):
        return tuple(sample(part, rng) for part in space)
    if isinstance(space, spaces.Box):
        return rng.choice([*EDGES, -1, 0.3, 1e30], space.shape).astype(space.dtype)
    if isinstance(space, spaces.MultiBinary):
        return rng.integers(2, size=space.shape)
    return space.start + rng.integers(getattr(space, "nvec", None) if space.shape else space.n)


def observe(case, rng):
    observed, _, team, _ = CASES[case]
    if team == "listed":
        return tuple(sample(observed, rng) for _ in NAMES)
    if team == "named":
        return {name: sample(observed, rng) for name in NAMES if rng.random() < 0.7}
    return (
        np.concatenate([sample(observed, rng) for _ in NAMES]) if team == "joint" else sample(observed, rng)
    )


def inform(case, policy, rng):
    """An info with masks, where the case has them. A mask may forbid everything."""
    if not policy.interface.mask:
        return None
    masks = rng.integers(
        2, size=(len(NAMES), int(sum(policy.interface.actions.high) + len(policy.interface.actions.high)))
    )
    if policy.interface.team == "named":
        return {name: {"action_mask": mask} for name, mask in zip(NAMES, masks, strict=True)}
    return {"action_mask": masks if policy.interface.team == "listed" else masks[0]}


def exported(policy):
    exec(gnp_agent.export(policy), namespace := {})
    return namespace["Policy"]()


def own_values(policy, observation):
    team = [
        None if view is None else {name: function(view) for name, function in reversed(OWN.items())}
        for view in views(policy.interface, observation)
    ]
    if policy.interface.team == "named":
        return {name: [each["odd"], each["sum"]] for name, each in zip(NAMES, team, strict=True) if each}
    return team if policy.interface.team == "joint" else team[0]


@pytest.mark.parametrize("case", CASES)
def test_the_exported_file_acts_as_the_policy(case):
    rng = np.random.default_rng(1)
    for _ in range(10):
        policy = random_graph(reader_of(case, rng), rng)
        copy = exported(policy)
        for step in range(40):
            if step == 30:
                policy.reset(), copy.reset()
            observation = observe(case, rng)
            given = own_values(policy, observation) if policy.interface.custom else observation
            info = inform(case, policy, rng)
            assert repr(copy.act(given, info)) == repr(plain(policy.act(observation, info)))
            assert copy.nodes == policy.current_nodes


def decisions(case, policy, rng):
    """For each agent, in each of 40 steps: its node, readings, walk, action and next node."""
    steps = []
    for _ in range(40):
        observation, before = observe(case, rng), policy.current_nodes
        action, walks = policy.act_with_walks(observation)
        actions = plain(action) if case == "joint" else [plain(action)]
        readings = policy.reader.read([observation])[0].tolist()
        steps.append(zip(before, readings, walks, actions, policy.current_nodes, strict=True))
    return list(zip(*steps, strict=True))


class Reading:
    """A reader who has only the printed words and numbers, and one agent's readings."""

    def __init__(self, interface, readings):
        self.interface = interface
        self.values = dict(zip((each.name for each in interface.judgments), readings, strict=True))

    def value(self, formula):
        total = 0.0
        for sign, term in re.findall(r"(^-?|[-+] )(.+?)(?= [-+] |$)", formula):
            weight, _, name = term.rpartition(" * ")
            size = float(weight or 1) * (self.values[name] if name in self.values else float(name))
            total += -size if "-" in sign else size
        return total

    def matches(self, subject, outcomes):
        """Whether the subject has one of these outcomes, as a rule or a picture words them."""
        value = self.value(subject)
        if negated := re.match(r"(not|neither) (.*)", outcomes):
            return not self.matches(subject, negated[2].replace(" nor ", ", "))
        for outcome in re.split(r",? or |, ", outcomes):
            above, at_most = (
                re.search(r"(?:>|above) (\S+)", outcome),
                re.search(r"(?:≤|at most) (\S+)", outcome),
            )
            if above or at_most:
                inside = not (above and value <= float(above[1])) and not (
                    at_most and value > float(at_most[1])
                )
            else:
                ends = outcome.split(" to ")
                inside = int(ends[0]) <= value <= int(ends[-1])
            if inside:
                return True
        return False

    def action(self, lines):
        actions = self.interface.actions
        if actions.adjustable:
            formulas = [part.partition(" = ")[2] for line in lines for part in line.split("; ")]
            return plain(actions.cast(np.array([self.value(formula) for formula in formulas])))
        sums = dict(line.split(": ") for line in lines[1:])
        name = max(sums, key=lambda name: self.value(sums[name])) if sums else lines[0]
        return plain(actions.table[actions.names.index(name)])


READ_BY_HAND = ["offsets", "one value", "thresholds", "leaves", "joint"]


@pytest.mark.parametrize("case", READ_BY_HAND)
def test_following_the_rules_by_hand_gives_the_policys_actions(case):
    rng, capped, chained = np.random.default_rng(2), 0, 0
    for _ in range(16):
        policy = random_graph(reader_of(case, rng), rng)
        words, openings, made = GraphWords(policy), Counter(), Counter()
        rules = rules_of(words, {})  # they have seen no episode
        assert len(rules) == count_rules(policy)
        for steps in decisions(case, policy, rng):
            to_come = []
            for node, readings, walk, action, following in steps:
                reader = Reading(policy.interface, readings)
                if not to_come:
                    (rule,) = (
                        rule
                        for rule in rules
                        if rule.node == node
                        and all(reader.matches(*str(each).split(" is ")) for each in rule.conditions)
                    )
                    assert [each for each in rules if each.applies(node, readings)] == [rule]
                    to_come, opening = list(rule.actions), walk
                    if len(to_come) == 1:
                        assert reader.action(rule.action_lines) == action
                    capped, chained = capped + rule.capped, chained + (len(to_come) > 1)
                assert to_come.pop(0) in (action, None)
                assert to_come or following == rule.next_node
                openings[opening] += 1
                made[rule.node, rule.conditions] += 1
        used = rules_of(words, openings)
        assert {(rule.node, rule.conditions): rule.uses for rule in used if rule.uses} == made
        assert [rule.uses for rule in used] == sorted((rule.uses for rule in used), reverse=True)
    assert min(capped, chained) > 0


@pytest.mark.parametrize("case", READ_BY_HAND)
def test_following_the_picture_by_hand_gives_the_policys_actions(case):
    rng = np.random.default_rng(3)
    for _ in range(16):
        policy = random_graph(reader_of(case, rng), rng)
        words = GraphWords(policy)
        vertices = diagram_of(words, {}).vertices
        # The picture mentions the cap only where a step can reach it.
        cap = policy.parameters.judgment_cap if words.paths.runs_out else len(vertices)
        for agent, steps in enumerate(decisions(case, policy, rng)):
            (at,) = (
                node
                for node, vertex in vertices.items()
                if vertex.start == "start" or str(agent % len(policy.starts)) in vertex.start
            )
            for _, readings, _, action, following in steps:
                reader, lines = Reading(policy.interface, readings), [words.idle_name]
                for _ in range(cap):
                    vertex = vertices[at]
                    at = next(
                        way.target
                        for way in vertex.exits
                        if way.label in ("", "any", "other") or reader.matches(vertex.title[0], way.label)
                    )
                    if not vertex.judges:
                        lines = vertex.title
                        break
                assert (reader.action(lines), at) == (action, following)


def test_walks_are_what_the_policy_transits():
    rng = np.random.default_rng(3)
    for _ in range(20):
        policy = random_graph(reader_of("joint", rng), rng)
        steps = [step for steps in decisions("joint", policy, rng) for step in steps]
        for start, _, walk, _, end in steps:
            reached = [policy.parameters.connections[node][branch] for node, branch in walk]
            assert [start, *reached] == [*(node for node, _ in walk), end]
        assert {branch for step in steps for branch in step[2]} == policy.transited


def test_the_exported_file_plays_with_any_team():
    rng = np.random.default_rng(7)
    for _ in range(10):
        policy = random_graph(reader_of("joint", rng), rng)
        copy = exported(policy)
        for form in (np.concatenate, lambda team: dict(zip("abcde", team, strict=True))):
            policy.reset(), copy.reset()
            for _ in range(10):
                observation = form([sample(FEW, rng) for _ in range(5)])
                assert copy.act(observation) == plain(policy.act(observation))


@pytest.mark.parametrize("env_id", ["Tileworld-v0", "Maze-Woods1-v0", "Pendulum-v1", "Blackjack-v1"])
def test_the_exported_file_drives_a_real_env(env_id):
    rng, limit = np.random.default_rng(4), {"max_episode_steps": 30}
    policy = random_graph(reader_for(Task(env_id, limit))[0], rng)
    copy, env = exported(policy), gym.make(env_id, **limit)
    observation, ended = env.reset(seed=0)[0], False
    while not ended:
        action = copy.act(observation)
        assert action == plain(policy.act(observation))
        observation, _, *ends, _ = env.step(action)
        ended = any(ends)


def test_the_exported_file_needs_no_library(tmp_path):
    rng = np.random.default_rng(5)
    policy = random_graph(reader_of("offsets", rng), rng)
    tree = ast.parse(gnp_agent.export(policy, tmp_path / "mine.py"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [node.module for node in imports] == ["collections"]
    command = [sys.executable, "-S", "-E", "-c", "import mine; print(mine.Policy().act([0, 5, 3]))"]
    assert int(subprocess.check_output(command, cwd=tmp_path)) == policy.act([0, 5, 3])


@pytest.mark.parametrize(
    "observation", [[0, 5], [-2, 5, 0], [0, 7, 0], [0.5, 5, 0], [np.nan, 5, 0], [np.inf, 5, 0]]
)
def test_the_exported_file_refuses_what_the_policy_refuses(observation):
    rng = np.random.default_rng(6)
    policy = random_graph(reader_of("offsets", rng), rng)
    for each in (policy, exported(policy)):
        with pytest.raises(ValueError, match=r"reading|cannot be|observation"):
            each.act(observation)
