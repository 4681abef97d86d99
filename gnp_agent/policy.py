"""What every algorithm's policy can do: `reset`, `act`, `save`, and come back through `load`."""

import functools
import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from gnp_agent.files import PathLike, decode_document, encode_document, read_document, reading, write_text
from gnp_agent.interface import Interface, JudgmentFunctions, Reader, require
from gnp_agent.rollout.lanes import Jobs, Players, new_outcomes
from gnp_agent.rollout.turns import Turns
from gnp_agent.spaces import check_custom

# The only classes that a file can ask for.
KINDS = {
    "graph": "gnp_agent.graph.policy:GraphPolicy",
    "tree": "gnp_agent.baselines.tree:TreePolicy",
    "table": "gnp_agent.baselines.table:TablePolicy",
    "rules": "gnp_agent.baselines.rules:RulePolicy",
    "network": "gnp_agent.baselines.network:NetworkPolicy",
}


@dataclass(frozen=True)
class _Document:
    kind: str
    interface: Interface
    parameters: dict[str, Any]


class Policy(ABC):
    """Acts for a whole team. A subclass has a frozen dataclass of parameters, which is what it saves."""

    kind: ClassVar[str]
    Parameters: ClassVar[type]

    def __init__(self, reader: Reader, parameters: Any) -> None:
        """Raises ValueError if the parameters do not fit the interface."""
        self.reader, self.parameters = reader, parameters

    @property
    def interface(self) -> Interface:
        return self.reader.interface

    def reset(self) -> None:  # noqa: B027
        """Forget the last episode."""

    @abstractmethod
    def act(self, observation: Any) -> Any:
        """The action for `env.step`."""

    def to_json(self) -> str:
        return encode_document(
            "policy", _Document(self.kind, self.interface, msgspec.to_builtins(self.parameters))
        )

    def save(self, path: PathLike) -> None:
        write_text(path, self.to_json())


class CompiledPolicy(Policy):
    """A policy whose decisions are a kernel, the same one for `act` and for whole rollouts."""

    @property
    @abstractmethod
    def players(self) -> Players:
        """This policy, as the only player."""

    @functools.cached_property
    def _turns(self) -> Turns:
        players = self.players
        turns = Turns(players, 1, new_outcomes(1, players.marks))
        turns.begin(_ONLY_JOB, 0, 1, 1)
        return turns

    def reset(self) -> None:
        self._turns.begin(_ONLY_JOB, 0, 1, 1)

    def act(self, observation: Any) -> Any:
        reader = self.reader
        return reader.interface.join(self._turns.take(reader.read((observation,)))[0], observation)

    def __getstate__(self) -> dict[str, Any]:
        lanes = self._turns.lanes if "_turns" in vars(self) else None
        return {"made": (self.reader, self.parameters), "live": lanes and (lanes.memory, lanes.marks)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, *state["made"])
        if state["live"]:
            self._turns.lanes.memory[:], self._turns.lanes.marks[:] = state["live"]

    def fresh(self) -> Self:
        """The same policy, with nothing remembered or logged."""
        return type(self)(self.reader, self.parameters)


_ONLY_JOB = Jobs(np.zeros(1, int), np.zeros(1, int))


def _build(document: _Document, judgments: JudgmentFunctions | None) -> Policy:
    require(
        document.kind in KINDS, f"its kind is {document.kind!r}, and this release knows {', '.join(KINDS)}"
    )
    kind = pkgutil.resolve_name(KINDS[document.kind])
    return kind(Reader(document.interface, judgments), msgspec.convert(document.parameters, kind.Parameters))


def from_json(text: str, judgments: JudgmentFunctions | None = None) -> Policy:
    return _build(decode_document("policy", text.encode(), _Document), judgments)


def load(path: PathLike, judgments: JudgmentFunctions | None = None) -> Policy:
    """Read a policy file, or the policy of a run's folder. This never runs code from the file.

    A policy that was trained on your own `judgments` needs them again before it can act.
    """
    check_custom(judgments)
    path = Path(path) / "policy.json" if Path(path).is_dir() else path
    document = read_document("policy", path, _Document)
    with reading("policy", path):
        return _build(document, judgments)
