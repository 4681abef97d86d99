import csv
import dataclasses
import itertools
import json
import re
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import gnp_agent
import gnp_gym
from gnp_agent.cli import main
from gnp_agent.envs.calibration import reader_for
from gnp_agent.envs.interface import Judgment
from gnp_agent.envs.reader import Reader
from gnp_agent.explaining import run_pictures, survey
from gnp_agent.explaining.diagramming import diagram_of
from gnp_agent.explaining.explanation import Explanation
from gnp_agent.explaining.words import Condition, GraphWords
from gnp_agent.pictures import layout
from gnp_agent.pictures.runs import curve_figure, front_figure
from gnp_agent.policies.base import Size
from gnp_agent.policies.graph import rules as graph_rules
from gnp_agent.policies.graph.kinds import ComputedAction, FixedAction, Sum, ValueJudgment, WeightedJudgment
from gnp_agent.policies.graph.policy import Graph, GraphPolicy
from gnp_agent.rollout.task import Task
from gnp_agent.training.result import FrontEntry

CORRIDOR = {"worlds": ["#######\n#>.T.O#\n#######"]}
FORWARD, LEFT, MOVE, TURN = 0, 2, 8, 9
# Node 1 judges to no effect, nodes 3 and 4 do the same thing, and node 5 is never reached.
PUSHER = Graph([FORWARD, LEFT, MOVE, TURN, TURN, LEFT], [[1, 3, 2, 4, 3], [2] * 5, [0], [0], [0], [0] * 5], 5)
AWKWARD = '=<b>"a" & \\N """{x}\n\x07</svg>'


def policy_for(env, graph, **env_kwargs):
    return GraphPolicy(reader_for(Task(env, env_kwargs))[0], graph)


def built(env, nodes, connections, cap=5, roles=()):
    reader = reader_for(Task(env))[0]
    numbers = {str(index): list(node.numbers) for index, node in enumerate(nodes)}
    functions = [node.function(reader.interface) for node in nodes]
    return GraphPolicy(reader, Graph(functions, connections, cap, 0, numbers, list(roles)))


def random_policy(seed):
    rng = np.random.default_rng(seed)
    return GraphPolicy.for_env("Tileworld-v0", [rng.integers(60, size=5 if n < 40 else 1) for n in range(60)])


def whole_diagram(policy):
    every = {(node, branch): 1 + node for node in policy.reachable for branch in range(5 if node < 40 else 1)}
    return diagram_of(GraphWords(policy), every)


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter() if element.tag.endswith("text")]


def gnp(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_rules_cover_the_whole_graph_and_mark_what_was_never_used():
    explanation = gnp_agent.explain(policy_for("Tileworld-v0", PUSHER, **CORRIDOR), "Tileworld-v0", CORRIDOR)
    assert str(explanation).splitlines() == [
        "Tileworld-v0: 2 rules. 3 decisions in 1 episode used 3 of 5 nodes.",
        "These episodes never used 1 rule, marked unseen.",
        "",
        "100.0%  IF forward is floor or a tile THEN move forward",
        "unseen  IF forward is an obstacle, a hole or an agent THEN turn left",
    ]
    assert re.findall(r"  (\d) -> (\d) .*dashed", explanation.dot()) == [
        ("0", "3"),
        ("0", "4"),
        ("3", "0"),
        ("4", "0"),
    ]


def test_the_picture_has_every_judgment_and_thickens_what_is_used():
    explanation = gnp_agent.explain(policy_for("Tileworld-v0", PUSHER), "Tileworld-v0")
    shown = Counter(texts(explanation._repr_svg_()))
    assert (shown["forward"], shown["move forward"], shown["turn left"], shown["left"]) == (1, 2, 2, 1)
    assert not any("judgments" in text for text in shown)
    widths = dict(re.findall(r"  0 -> (\d) .*penwidth=([\d.]+)", explanation.dot()))
    assert float(widths["2"]) > float(widths["3"])
    assert explanation.uses[2, 0] > explanation.uses[3, 0]


def test_a_cap_that_can_end_a_step_is_in_the_rules_and_the_pictures():
    explanation = gnp_agent.explain(
        policy_for("Tileworld-v0", dataclasses.replace(PUSHER, judgment_cap=2)), "Tileworld-v0"
    )
    assert "IF forward is floor THEN stay (out of judgments), go to 2" in str(explanation)
    for picture in (" ".join(texts(explanation.picture.svg())), explanation.dot()):
        assert "A step ends once it has made 2 judgments, with: stay." in picture


def test_a_chain_of_actions_is_one_rule_and_an_impossible_path_is_none():
    nodes = [ValueJudgment(FORWARD), ValueJudgment(FORWARD), *map(FixedAction, (0, 1, 0, 0, 2, 3))]
    policy = built("Tileworld-v0", nodes, [[2, 1, 1, 1, 1], [7, 3, 3, 3, 3], [0], [4], [5], [6], [0], [0]])
    explanation = gnp_agent.explain(policy, "Tileworld-v0")
    assert graph_rules.count_rules(policy) == 2
    assert "IF forward is not floor THEN turn left, move forward 2 times, turn right\n" in f"{explanation}\n"
    chain = next(rule for rule in explanation.rules if len(rule.actions) > 1)
    assert chain.uses == sum(explanation.uses[node, 0] for node in (3, 4, 5, 6))


def test_weighted_nodes_read_as_formulas():
    nodes = [
        WeightedJudgment((1, 0, -0.1), 0.7),
        FixedAction(0, (1.5,)),
        ComputedAction((Sum((0, -12, -2), 0.25),)),
    ]
    explanation = gnp_agent.explain(
        built("Pendulum-v1", nodes, [[1, 2], [0], [0]]), "Pendulum-v1", episodes=1
    )
    assert re.search(
        r"IF cos\D+ - 0.1 \* \D+ is above 0.7\s+THEN \w+ = -12 \* sin\D+ - 2 \* \D+ \+ 0.25", str(explanation)
    )
    assert "clipped to their range: -2 to 2" in str(explanation)
    assert {"> 0.7", "≤ 0.7"} <= set(texts(explanation.picture.svg()))


def test_roles_are_in_the_rules_and_the_picture():
    policy = built("Tileworld-v0", [FixedAction(1), FixedAction(2)], [[0], [1]], roles=[0, 1])
    explanation = gnp_agent.explain(policy, "Tileworld-v0", episodes=1)
    assert "role 0 at node 0, role 1 at node 1" in str(explanation)
    assert str(explanation).splitlines()[-2:] == [
        " 66.7%  at 0   ALWAYS turn left",
        " 33.3%  at 1   ALWAYS turn right",
    ]
    assert {"start of role 0", "start of role 1"} <= set(texts(explanation.picture.svg()))


def test_a_graph_with_too_many_paths_lists_the_rules_that_were_used(monkeypatch):
    monkeypatch.setattr(graph_rules, "MAX_PATHS", 50)
    explanation = gnp_agent.explain(random_policy(2), "Tileworld-v0", episodes=1)
    assert "only the rules that were used" in str(explanation)
    assert all(rule.uses for rule in explanation.rules)
    assert sum(rule.uses for rule in explanation.rules) == explanation.decisions


def test_a_long_episode_is_cut_short_and_says_so():
    task = Task("Tileworld-v0", {"max_episode_steps": 10**9})
    explanation = Explanation(task, policy_for("Tileworld-v0", PUSHER), seconds=0)
    assert "(stopped after 0 s)" in str(explanation)
    assert explanation.decisions < 100


@pytest.mark.parametrize(
    ("options", "graph"),
    [
        ({}, None),
        ({"worlds": "random", "n_agents": 5, "max_episode_steps": 15}, None),
        # Episodes end at different steps, and the first ends before the last.
        ({"worlds": [f"#>{'.' * gap}TO{'.' * (5 - gap)}#" for gap in (1, 5, 0, 3)]}, PUSHER),
    ],
)
def test_episodes_side_by_side_are_counted_as_they_are_one_by_one(options, graph, monkeypatch):
    task = Task("Tileworld-v0", options)
    graph = graph or dataclasses.replace(random_policy(3).parameters, roles=[0, 7])
    policy = policy_for("Tileworld-v0", graph, **options)
    monkeypatch.setattr(survey, "_AGENTS_AT_ONCE", 12)
    together = survey.survey(task, policy, 7)
    monkeypatch.setattr(survey, "_side_by_side", survey._one_by_one)
    assert together.walks
    assert together == survey.survey(task, policy, 7)


@pytest.mark.parametrize(
    ("outcomes", "thresholds", "chosen", "words"),
    [
        (("floor", "obstacle", "goal"), (), {0, 2}, "x is not an obstacle"),
        (
            ("floor", "obstacle", "tile", "hole", "agent"),
            (),
            {0, 1, 4},
            "x is floor, an obstacle or an agent",
        ),
        (tuple("abcdef"), (), {0, 1, 4, 5}, "x is neither c nor d"),
        (("ahead", "behind", "none"), (), {2}, "there is no x"),
        (("no", "yes"), (), {0}, "not (x)"),
        (("a", "b"), (0, 1, 2), {0, 2, 3}, "x is at most 0, or above 1"),
        (("a", "b"), (0, 1, 2), {1, 2}, "x is above 0 but at most 2"),
        (("a", "b"), (101325.25, 101325.3), {1}, "x is above 101325.25 but at most 101325.3"),
        (tuple(map(str, range(32))), (), {*range(4, 17), 20}, "x is 4 to 16 or 20"),
        (tuple(map(str, range(32))), (), {*range(32)} - {12}, "x is not 12"),
        (tuple("01234"), (), {3, 4}, "x is 3 or 4"),
    ],
)
def test_conditions_in_words(outcomes, thresholds, chosen, words):
    judgment = Judgment("x", ("",) * (len(thresholds) + 1) if thresholds else outcomes, thresholds=thresholds)
    assert str(Condition(0, frozenset(chosen), judgment)) == words


@pytest.mark.parametrize("room", [(1500, 950), (900, 700), (400, 1500)])
def test_a_whole_60_node_graph_is_laid_out_with_no_overlap_and_every_branch(room):
    diagram = whole_diagram(random_policy(room[0]))
    laid = layout.lay_out(diagram, *room)
    insets = {link.inset.node for card in laid.cards for link in card.links if link.inset}
    assert set(laid.homes) | insets == set(diagram.vertices)
    for a, b in itertools.combinations(laid.cards, 2):
        assert a.x + a.width < b.x or b.x + b.width < a.x or a.y + a.height < b.y or b.y + b.height < a.y
    for card in laid.cards:
        assert {link.way for link in card.links} == set(card.vertex.exits)
        assert all(link.tagged or link.cards[-1].vertex.node == link.way.target for link in card.links)


def test_an_action_that_many_judgments_share_is_drawn_inside_each():
    nodes = [*map(ValueJudgment, range(4)), FixedAction(0), FixedAction(1)]
    policy = built("Tileworld-v0", nodes, [*([4, 4, 4, 4, after] for after in (1, 2, 3, 5)), [0], [0]])
    shown = Counter(texts(policy._repr_svg_()))
    assert (shown["4  move forward → 0"], shown["5  turn left → 0"], shown["move forward"]) == (4, 1, 0)


def test_sweeps_remove_crossings(monkeypatch):
    diagram = whole_diagram(random_policy(1))
    arranged = layout.lay_out(diagram, 1500, 950).crossings()
    monkeypatch.setattr(layout, "_SWEEPS", 1)
    assert arranged < layout.lay_out(diagram, 1500, 950).crossings()


def test_routes_mark_the_long_and_the_lost(tmp_path):
    maze = {"maze": "..G\n...\n.#."}
    # East where that is open, and otherwise north.
    policy = policy_for("Maze-v0", Graph([2, 10, 8], [[1, 2, 1], [0], [0]], 16), **maze)
    explanation = gnp_agent.explain(policy, "Maze-v0", maze)
    assert {route.start: route[1:] for route in explanation.routes if route.too_long} == {
        (1, 0): (3, 2),
        (1, 1): (2, 1),
        (2, 0): (4, 2),
    }
    assert {"2+1", "1+1", "2+2", "4 steps, not 2"} <= set(texts(explanation.routes_picture.svg()))
    explanation.save_routes(tmp_path / "routes.png")
    assert Image.open(tmp_path / "routes.png").width > 300

    lost = gnp_agent.explain(policy_for("Maze-v0", Graph([8], [[0]], 16), **maze), "Maze-v0", maze)
    assert str(lost).endswith("2 shortest, 0 longer than needed, 5 lost.")
    assert lost.decisions < 20


def test_routes_show_the_two_kinds_of_rock():
    maze = {"maze": "OOOOO\nO**FO\nOQQOO\n"}
    explanation = gnp_agent.explain(policy_for("Maze-v0", Graph([10], [[0]], 16), **maze), "Maze-v0", maze)
    shown = Counter(texts(explanation.routes_picture.svg()))
    assert (shown["O"], shown["Q"]) == (10, 2)


def test_routes_in_an_aliased_maze_say_what_no_policy_can_save():
    policy = policy_for("Maze-Woods101-v0", Graph([8], [[0]], 16))
    assert str(gnp_agent.explain(policy, "Maze-Woods101-v0")).endswith("the best policy wastes 2 steps.")


def test_classic_envs_are_explained_in_words_unless_a_wrapper_may_change_their_meaning():
    def mirrored():
        return gym.wrappers.TransformAction(gym.make("CartPole-v1"), lambda action: 1 - action, None)

    graph = Graph([2, 4, 5], [[1, 1, 2], [0], [0]], 8)
    plain, wrapped = (
        str(gnp_agent.explain(policy_for(env, graph), env, episodes=1)) for env in ("CartPole-v1", mirrored)
    )
    assert re.search(r"IF pole angle is above \S+ THEN push right", plain)
    assert re.search(r"IF pole angle is above \S+ THEN action 1", wrapped)


def test_a_trace_is_the_rollout(tmp_path):
    policy = random_policy(2)
    rows = gnp_agent.trace(policy, "Tileworld-v0", episodes=10)
    assert not policy.transited
    total = sum(row.reward for row in rows if row.agent == 0)
    assert total + 10 * 180 == gnp_agent.evaluate(policy, "Tileworld-v0").fitness
    followed = Counter(pair for row in rows for pair in zip(row.nodes, row.branches, strict=True))
    assert followed == gnp_agent.explain(policy, "Tileworld-v0").uses

    rows.save(tmp_path / "a.jsonl"), rows.save(tmp_path / "a.csv")
    lines = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    with (tmp_path / "a.csv").open() as file:
        cells = list(csv.DictReader(file))
    assert [row["nodes"] for row in lines] == [json.loads(row["nodes"]) for row in cells]
    assert [(tuple(row["nodes"]), row["action"]) for row in lines] == [(r.nodes, r.action) for r in rows]
    with pytest.raises(ValueError, match=r"\.csv or \.jsonl"):
        rows.save(tmp_path / "a.xlsx")


@pytest.mark.parametrize("parallel", [False, True])
def test_a_trace_leaves_out_agents_that_have_left(parallel):
    if parallel:
        pytest.importorskip("pettingzoo")
    options = {"maze": "........G\n", "n_agents": 2}
    env = (lambda **given: gnp_gym.parallel_env("Maze-v0", **given)) if parallel else "Maze-v0"
    options["max_episode_steps"] = 20
    reader = reader_for(Task(env, options))[0]
    rows = gnp_agent.trace(GraphPolicy(reader, Graph([10], [[0]], 4)), env, options)
    assert sorted(Counter(row.agent for row in rows).values()) == [5, 7]  # their distances from the goal
    assert rows[-1].terminated


def test_a_graph_is_traced_and_explained_with_a_team_of_another_size():
    policy, five = policy_for("Tileworld-v0", PUSHER), {"worlds": "random", "n_agents": 5}
    assert {row.agent for row in gnp_agent.trace(policy, "Tileworld-v0", five)} == {*range(5)}
    assert gnp_agent.explain(policy, "Tileworld-v0", five, episodes=1).decisions == 5 * 60


class Doors(gym.Env):
    """Each of two hands opens one of two doors. The second hand may not open the first."""

    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Tuple([gym.spaces.Discrete(2)] * 2)

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": np.array([1, 1, 0, 1], np.int8)}

    def step(self, action):
        assert action[1] == 1
        return 1, 1.0, True, False, {}


def test_rules_say_what_becomes_of_an_illegal_action_and_a_trace_shows_it():
    policy = built(Doors, [FixedAction(2)], [[0]])
    assert "mask forbids an action, the first legal one is taken" in str(
        gnp_agent.explain(policy, Doors, episodes=1)
    )
    (row,) = gnp_agent.trace(policy, Doors)
    assert (row.action, row.action_name) == ((0, 1), policy.interface.actions.names[1])


def test_users_names_stay_text(tmp_path):
    plain = reader_for(Task("Tileworld-v0"))[0].interface
    judgments = tuple(Judgment(AWKWARD, (AWKWARD,) * 5) for _ in plain.judgments)
    actions = dataclasses.replace(plain.actions, names=(AWKWARD,) * 4)
    policy = GraphPolicy(Reader(dataclasses.replace(plain, judgments=judgments, actions=actions)), PUSHER)

    def factory():
        return Task("Tileworld-v0").make()

    factory.__qualname__, shown = AWKWARD, AWKWARD.replace("\n\x07", "\ufffd\ufffd")
    explanation = gnp_agent.explain(policy, factory)
    tree = ElementTree.fromstring(explanation.picture.svg())
    assert {each.tag.partition("}")[2] for each in tree.iter()} <= {
        "svg",
        "rect",
        "title",
        "text",
        "polyline",
        "polygon",
    }
    assert f"node 0: {shown}" in [each.text for each in tree.iter()]
    assert texts(explanation.picture.svg())[0].endswith(shown)
    assert "\x07" not in str(explanation)

    outside_quotes = re.sub(r'"(?:[^"\\]|\\.)*"', "", explanation.dot())
    assert not set(outside_quotes) & set('"<&\\')
    assert r"0: =<b>\"a\" &amp; \\N" in explanation.dot()

    gnp_agent.trace(policy, factory).save(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8") as file:
        assert {row["action_name"] for row in csv.DictReader(file)} == {f"'{shown}"}

    exec(gnp_agent.export(policy), namespace := {})
    assert namespace["NODES"][0].judgment == namespace["NODES"][2].name == AWKWARD
    observation = np.arange(24) % 5
    assert namespace["Policy"]().act(observation) == policy.act(observation).tolist()


def test_a_policy_displays_as_its_graph():
    policy = policy_for("Tileworld-v0", PUSHER)
    assert "turn left" in texts(policy._repr_svg_())
    assert "dasharray" not in policy._repr_svg_()
    policy.act(np.zeros(24, int))
    assert "dasharray" in policy._repr_svg_()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, gnp_agent.train("Maze-Woods1-v0", "gnp-simplified", 200, out=folder)


def test_a_run_is_saved_with_pictures_and_displays_as_its_curve(run):
    folder, result = run
    assert "Maze-Woods1-v0" in texts((folder / "graph.svg").read_text(encoding="utf-8"))
    assert Image.open(folder / "curve.png").format == "PNG"
    assert result._repr_png_().startswith(b"\x89PNG")
    assert str(gnp_agent.explain(result)) == str(gnp_agent.explain(folder))


def test_the_curve_says_where_it_falls_for_a_smaller_graph(run):
    rows = [(100, 9, 0.1, 14), (200, 8, 2, 12), (300, 9, 0.1, 12), (400, 7, 0.1, 5), (500, 6, 0.1, 5)]
    history = [
        {
            "steps": steps,
            "fitness": mean,
            "fitness_low": mean - margin,
            "fitness_high": mean + margin,
            "nodes": nodes,
        }
        for steps, mean, margin, nodes in rows
    ]
    (axes,) = curve_figure(dataclasses.replace(run[1], history=history, higher_is_better=True)).axes
    assert axes.lines[1].get_xydata().tolist() == [[400, 7]]
    assert [text.get_text() for text in axes.texts] == ["from 12 to 5 nodes"]


def test_return_against_size_marks_the_chosen_graph(run):
    result = run[1]
    wordy = FrontEntry(Size(1, 1, 45), dataclasses.replace(result, fitness=9.0, interval=None), result.policy)
    front = [wordy, FrontEntry(result.size, result, result.policy)]
    (axes,) = front_figure(dataclasses.replace(result, front=front)).axes
    chosen = [result.size.rules + result.size.numbers, result.fitness]
    assert [line.get_xydata().tolist() for line in axes.lines] == [sorted([[46, 9], chosen]), [chosen]]
    assert "unseen" not in axes.get_ylabel()


def test_a_run_from_version_1_can_be_explained_again(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "data/v1/finished-run", tmp_path / "run")
    (folder / "explain").mkdir()
    (rules := folder / "explain/rules.txt").write_text("from the first release")
    assert gnp("explain", folder, "--episodes", 1).exit_code == 0
    assert "THEN" in rules.read_text()
    rules.write_text("edited since")
    assert "--force" in gnp("explain", folder, "--episodes", 1).output
    assert gnp_agent.load_result(folder)._repr_png_().startswith(b"\x89PNG")


def test_a_picture_that_fails_loses_no_run(tmp_path, monkeypatch):
    monkeypatch.setattr(run_pictures, "curve_figure", lambda result: 1 / 0)
    with pytest.warns(UserWarning, match="the run is saved, but curve.png"):
        result = gnp_agent.train("Maze-Woods1-v0", "gnp-simplified", 50, out=tmp_path)
    assert gnp_agent.load_result(tmp_path).fitness == result.fitness


def test_the_commands(run, tmp_path):
    folder, _ = run
    assert "IF " in gnp("explain", folder, "--out", tmp_path).output
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        *("rules.txt", "graph.dot", "graph.svg", "graph.png", "routes.svg", "routes.png")
    }
    assert gnp("trace", folder).stdout.startswith("episode,step,agent,nodes,branches,action,")
    assert gnp("export", folder, "--out", tmp_path / "a.py").exit_code == 0
    assert (tmp_path / "a.py").read_text() == gnp("export", folder).stdout
    before = (folder / "policy.json").read_bytes()
    assert "is a .py file" in gnp("export", folder, "--out", folder / "policy.json").output
    assert (folder / "policy.json").read_bytes() == before
    assert "from 0 to 15, not 16" in gnp("trace", folder, "--episode", 16).output


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("export", "a.py"),
        ("trace", "a.csv"),
        ("explain", "a.svg"),
        ("watch --steps 1 --size 320 240", "a.mp4"),
    ],
)
def test_a_file_that_we_did_not_write_is_kept_unless_forced(command, name, run, tmp_path):
    (mine := tmp_path / name).write_text("MINE = 1\n")
    words = (*command.split(), run[0], "--out", mine)
    assert "--force" in gnp(*words).output
    assert mine.read_text() == "MINE = 1\n"
    assert gnp(*words, "--force").exit_code == 0
    assert mine.read_bytes() != b"MINE = 1\n"
    assert gnp(*words).exit_code == 0


def test_other_kinds_of_policy_are_traced_but_not_explained():
    result = gnp_agent.train("Maze-Woods1-v0", "sarsa", 20)
    assert {row.nodes for row in gnp_agent.trace(result)} == {()}
    for refusing in (gnp_agent.explain, gnp_agent.export):
        with pytest.raises(ValueError, match="only a GNP graph"):
            refusing(result)
