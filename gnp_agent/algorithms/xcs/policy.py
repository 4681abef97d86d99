"""Classifiers as XCS uses them: a ternary condition on the judgments' bits, an action and a prediction."""

import functools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy import uint32, uint64

from gnp_agent.algorithms.masks import is_legal
from gnp_agent.envs.interface import Interface
from gnp_agent.envs.reader import Reader
from gnp_agent.policies.base import CompiledPolicy, Size
from gnp_agent.policies.batch import PolicyBatch, RolloutState
from gnp_agent.support.checks import require
from gnp_gym.core.compiled import inline, kernel

# The planes of `conditions`: the bits that a condition tests, and what it wants them to be.
TESTED, WANTED = range(2)
# The first rows of `traits`.
PREDICTION, FITNESS = range(2)


class Rules(NamedTuple):
    """Classifiers as arrays."""

    conditions: np.ndarray  # uint64 [plane, word, rule]
    actions: np.ndarray  # uint16 [rule]
    traits: np.ndarray  # float64 [trait, rule]

    def take(self, rules: np.ndarray) -> "Rules":
        """Copies of these rules."""
        return Rules(*(array.take(rules, axis=-1) for array in self))


def bit_sources(interface: Interface) -> np.ndarray:
    """uint32 `[bit, 2]`: for each bit of a condition, a judgment and a bit of its outcome's Gray code."""
    widths = [max(1, (count - 1).bit_length()) for count in interface.outcome_counts.tolist()]
    sources = [(judgment, bit) for judgment, width in enumerate(widths) for bit in reversed(range(width))]
    return np.array(sources, np.uint32)


@inline
def seen_bits(sources: np.ndarray, word: int, judgments: np.ndarray) -> uint64:
    """One word of what an agent with these outcomes sees."""
    bits = uint64(0)
    for bit in range(64 * word, min(64 * word + 64, len(sources))):
        outcome = uint64(judgments[sources[bit, 0]])
        gray = outcome ^ (outcome >> uint64(1))
        bits |= ((gray >> uint64(sources[bit, 1])) & uint64(1)) << uint64(bit & 63)
    return bits


class Voters(NamedTuple):
    """A policy's rules as its kernel reads them."""

    rules: Rules  # in the order of their actions
    firsts: np.ndarray  # int64 [action + 1]: where each action's rules begin
    sources: np.ndarray  # from `bit_sources`


@inline
def _expected_payoff(voters: Voters, action: int, judgments: np.ndarray, first_word: uint64) -> float:
    (conditions, _, traits), weighted, support = voters.rules, 0.0, 0.0
    for rule in range(uint32(voters.firsts[action]), uint32(voters.firsts[action + 1])):
        if first_word & conditions[TESTED, 0, rule] != conditions[WANTED, 0, rule]:
            continue
        for word in range(1, conditions.shape[1]):
            bits = seen_bits(voters.sources, word, judgments)
            if bits & conditions[TESTED, word, rule] != conditions[WANTED, word, rule]:
                break
        else:
            weighted += traits[PREDICTION, rule] * traits[FITNESS, rule]
            support += traits[FITNESS, rule]
    return weighted / support if support > 0 else -np.inf


@kernel
def vote(voters: Voters, lanes: RolloutState, count: int) -> None:
    """Take the legal action with the best expected payoff."""
    for agent in range(len(lanes.actions)):
        for lane in range(count):
            judgments, best, most = lanes.judgments[agent, :, lane], 0, -np.inf
            first_word = seen_bits(voters.sources, 0, judgments)
            for action in range(len(voters.firsts) - 1):
                payoff = _expected_payoff(voters, action, judgments, first_word)
                if payoff > most and is_legal(lanes.legal[agent, :, lane], action):
                    best, most = action, payoff
            lanes.actions[agent, lane] = best


@dataclass(frozen=True)
class Classifiers:
    """What the file of a policy of rules holds."""

    conditions: list[str]  # of 0, 1 and #: the Gray code of each judgment's outcome in turn
    actions: list[int]
    predictions: list[float]
    fitnesses: list[float]


class RulePolicy(CompiledPolicy):
    """Takes the legal action with the best fitness-weighted prediction among matching rules, or action 0.

    Args:
        reader: Turns observations into readings.
        parameters: The rules.
    """

    kind = "rules"
    Parameters = Classifiers
    parameters: Classifiers

    def __init__(self, reader: Reader, parameters: Classifiers) -> None:
        super().__init__(reader, parameters)
        texts, actions = parameters.conditions, parameters.actions
        sources, choices = bit_sources(reader.interface), len(reader.interface.actions.names)
        count, bits = len(texts), len(sources)
        require(
            count == len(actions) == len(parameters.predictions) == len(parameters.fitnesses),
            "the rules' conditions, actions, predictions and fitnesses differ in number",
        )
        letters = "".join(texts).encode("ascii", "replace")
        require(
            set(map(len, texts)) <= {bits} and not letters.strip(b"01#"),
            f"each condition must be {bits} characters from 0, 1 and #",
        )
        require(
            set(actions) <= set(range(choices)),
            "a rule has an action that does not exist",
        )
        traits = np.array([parameters.predictions, parameters.fitnesses], float)
        require(
            np.isfinite(traits).all() and (traits[FITNESS] >= 0).all(),
            "predictions must be finite, and fitnesses finite and not negative",
        )
        grid = np.full((count, -(-bits // 64) * 64), ord("#"), np.uint8)
        grid[:, :bits] = np.frombuffer(letters, np.uint8).reshape(count, bits)
        planes = np.packbits([grid != ord("#"), grid == ord("1")], axis=2, bitorder="little").view(np.uint64)
        rules = Rules(planes.transpose(0, 2, 1), np.array(actions, np.uint16), traits)
        self.rules = rules = rules.take(rules.actions.argsort(kind="stable"))
        self._voters = Voters(rules, rules.actions.searchsorted(np.arange(choices + 1)), sources)

    @property
    def size(self) -> Size:
        """Each rule has two numbers: its prediction and its fitness."""
        rules = len(self.parameters.actions)
        return Size(nodes=0, rules=rules, numbers=2 * rules)

    @classmethod
    def of(cls, reader: Reader, rules: Rules) -> Self:
        """The policy of rules that are held as arrays."""
        bits, planes = len(bit_sources(reader.interface)), rules.conditions.transpose(0, 2, 1)
        tested, wanted = np.unpackbits(planes.copy().view(np.uint8), axis=2, count=bits, bitorder="little")
        texts = np.frombuffer(b"#01", np.uint8).take(tested + wanted).tobytes().decode()
        conditions = [texts[first : first + bits] for first in range(0, len(texts), bits)]
        predictions, fitnesses = rules.traits[[PREDICTION, FITNESS]].tolist()
        return cls(reader, Classifiers(conditions, rules.actions.tolist(), predictions, fitnesses))

    @functools.cached_property
    def policy_batch(self) -> PolicyBatch:
        return PolicyBatch(self.reader, self._voters, vote)
