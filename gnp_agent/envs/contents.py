"""Snapshots of a user's code and data, which are equal in two processes if the code and data are.

Libraries count by name alone. Comments, docstrings and line numbers do not count.
"""

import contextlib
import dis
import functools
import hashlib
import inspect
import itertools
import logging
import os
import random
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

# A digest; or the snapshots of something's parts, by name; or None for what does not count.
Snapshot = str | dict[str, "Snapshot"] | None

MAX_OBJECTS, MAX_DEPTH = 200_000, 40  # what lies beyond does not count
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(Ellipsis))
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
# These hold state that is no part of a task. A generator's seed shows in the episodes.
_IGNORED = (
    np.random.Generator,
    np.random.RandomState,
    random.Random,
    logging.Logger,
    type(os.environ),
    gym.envs.registration.EnvSpec,
)


def digest(*parts: Any) -> str:
    """A short hash of buffers, and of things whose `repr` shows all that they hold."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes | memoryview) else ascii(part).encode())
    return hashed.hexdigest()[:16]


@functools.cache
def _library_folders() -> list[Path]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return [Path(folder).resolve() for folder in folders]


@functools.cache
def _is_library_file(file: str) -> bool:
    return any(map(Path(file).resolve().is_relative_to, _library_folders()))


def is_users(module_name: str | None) -> bool:
    """Whether a module is the user's own, and not Python's, an installed library's, or ours."""
    if (name := module_name or "").partition(".")[0] in ("gnp_gym", "gnp_agent", *sys.stdlib_module_names):
        return False
    file = getattr(sys.modules.get(name), "__file__", None)
    return name == "__main__" or not file or not _is_library_file(file)


def common(snapshots: list[Snapshot]) -> Snapshot:
    """What several snapshots of one thing agree on. This leaves out logs, counters and changing state."""
    first = snapshots[0]
    dicts = [each for each in snapshots if isinstance(each, dict)]
    if (
        isinstance(first, dict)
        and len(dicts) == len(snapshots)
        and all(d.keys() == first.keys() for d in dicts)
    ):
        return {name: common([each[name] for each in dicts]) for name in first}
    return first if all(each == first for each in snapshots) else None


def snapshot(thing: Any) -> Snapshot:
    """A snapshot of all that `thing` holds and, if it is the user's code, of all that it refers to."""
    return _Walk().visit(thing, 0)


class _Walk:
    def __init__(self) -> None:
        self._open: set[int] = set()  # the objects that are being visited, to break cycles
        self._code_seen: set[int] = set()
        self._objects = 0

    def visit(self, thing: Any, depth: int) -> Snapshot:
        if type(thing) in _PLAIN or isinstance(thing, np.generic | np.dtype):
            return digest(thing)
        self._objects += 1
        beyond = self._objects > MAX_OBJECTS or depth > MAX_DEPTH
        if beyond or id(thing) in self._open or id(thing) in self._code_seen or isinstance(thing, _IGNORED):
            return None
        if isinstance(thing, types.FunctionType | type):
            self._code_seen.add(id(thing))
        self._open.add(id(thing))
        try:
            parts = _parts(thing)
            if isinstance(parts, str):
                return parts
            return {name: self.visit(part, depth + 1) for name, part in parts.items()}
        finally:
            self._open.remove(id(thing))


def _numbered(things: Iterable[Any]) -> dict[str, Any]:
    return {str(index): thing for index, thing in enumerate(things)}


def _parts(thing: Any) -> str | dict[str, Any]:
    """A digest of the thing, or else its parts by name."""
    if isinstance(thing, np.ndarray):
        return (
            _parts(thing.tolist())
            if thing.dtype.hasobject
            else digest(thing.dtype, thing.shape, thing.tobytes())
        )
    if isinstance(thing, gym.Space):
        return digest(type(thing).__name__, thing.shape)
    if isinstance(thing, Mapping):
        return {digest(snapshot(key)): thing[key] for key in thing}
    if isinstance(thing, set | frozenset):
        return digest(sorted(digest(snapshot(each)) for each in thing))
    if isinstance(thing, list | tuple):
        return digest(list(thing)) if all(type(each) in _PLAIN for each in thing) else _numbered(thing)
    if isinstance(thing, types.ModuleType):
        return digest(thing.__name__)
    if isinstance(thing, types.CodeType):
        return {"instructions": thing.co_code, "names": thing.co_names, "constants": thing.co_consts}
    if isinstance(thing, types.FunctionType):
        return _parts_of_function(thing)
    if isinstance(thing, types.MethodType):
        return {"function": thing.__func__, "owner": thing.__self__}
    if isinstance(thing, property):
        return _numbered((thing.fget, thing.fset))
    if isinstance(thing, staticmethod | classmethod | functools.cached_property):
        return {"function": getattr(thing, "__func__", None) or thing.func}  # type: ignore[union-attr]
    if isinstance(thing, type):
        return _parts_of_class(thing)
    return _parts_of_object(thing)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """The instructions of this code, and of the functions nested in it."""
    yield from (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _parts_of_function(function: types.FunctionType) -> dict[str, Any]:
    code, cells = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the variable has no value yet
            cells[name] = cell.cell_contents
    if not is_users(function.__globals__.get("__name__")):
        return {"name": f"{function.__module__}.{function.__qualname__}", "closure": cells}
    used = _variables_used(list(_instructions(code)), cells, function.__globals__)
    if function.__doc__ and code.co_consts[:1] == (function.__doc__,):
        code = code.replace(co_consts=(None, *code.co_consts[1:]))
    return {"code": code, "defaults": (function.__defaults__, function.__kwdefaults__), "variables": used}


def _variables_used(
    instructions: list[dis.Instruction], cells: dict[str, Any], globals_: dict[str, Any]
) -> dict[str, Any]:
    """What code takes from outside. Of `options.prize` only the prize counts, not the other options."""
    scopes = {"LOAD_DEREF": cells, "LOAD_GLOBAL": globals_, "LOAD_NAME": globals_}
    used: dict[str, Any] = {}
    for instruction, following in itertools.pairwise(instructions):
        name = instruction.argval
        if instruction.opname == "IMPORT_NAME" and name in sys.modules and is_users(name):
            named = {
                each.argval for each in instructions if each.opname in (*_ATTRIBUTE_LOADS, "IMPORT_FROM")
            }
            members = vars(sys.modules[name])
            used |= {f"{name}.{member}": members[member] for member in sorted(named & members.keys())}
        elif instruction.opname in scopes and name in scopes[instruction.opname]:
            value = scopes[instruction.opname][name]
            is_library = inspect.ismodule(value) and not is_users(value.__name__)
            members = {} if is_library or isinstance(value, type) else getattr(value, "__dict__", {})
            if following.opname in _ATTRIBUTE_LOADS and following.argval in members:
                name, value = f"{name}.{following.argval}", members[following.argval]
            used[name] = value
    return used


def _parts_of_class(kind: type) -> str | dict[str, Any]:
    if not is_users(kind.__module__):
        return digest(kind.__name__)
    members = {
        name: member
        for name, member in sorted(vars(kind).items())
        if isinstance(member, types.FunctionType) or not name.startswith(("__", "_abc_"))
    }
    return members | {"base classes": kind.__bases__}


def _parts_of_object(thing: Any) -> str | dict[str, Any]:
    """The parts that pickle would save. That covers partial functions, data frames and settings objects."""
    if isinstance(thing, functools._lru_cache_wrapper):
        return {"function": thing.__wrapped__}
    if type(thing).__name__ in ("Tensor", "Parameter") and hasattr(thing, "detach"):
        return {"values": thing.detach().tolist()}  # PyTorch would save memory addresses too
    try:
        reduced = thing.__reduce_ex__(4)
    except Exception:  # locks, files and connections refuse in many ways
        return {"class": type(thing)}
    if isinstance(reduced, str):
        return digest(reduced)
    items = [list(each) for each in reduced[3:5] if each is not None]
    return {"class": type(thing), "arguments": reduced[1], "state": reduced[2:3], "items": items}
