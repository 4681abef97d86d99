"""A trial between two generations, as an .npz file of plain arrays and one JSON document."""

import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gnp_agent.algorithms.base import Algorithm
from gnp_agent.files import decode_document, encode_document, reading, replacing
from gnp_agent.interface import require
from gnp_agent.result import History, Recipe, Score


@dataclass
class Progress:
    """The training loop's own state."""

    spent: int = 0  # episodes
    next_scoring: int = 0
    score: Score | None = None
    first_success: int | None = None  # in evaluations
    seconds: float = 0.0
    history: History = field(default_factory=list)


@dataclass
class _Header:
    recipe: Recipe
    progress: Progress
    generator: dict[str, str]  # as text, since JSON tools round 128-bit numbers
    arrays: str  # their checksum


def _arrays(algorithm: Algorithm) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name in algorithm.state:
        value = getattr(algorithm, name)
        parts = (
            {f"{name}.{key}": part for key, part in value._asdict().items()}
            if hasattr(value, "_asdict")
            else {name: value}
        )
        arrays |= {key: np.asarray(part) for key, part in parts.items() if part is not None}
    return arrays


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(
            array.tobytes(), zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), checksum)
        )
    return f"{checksum:08x}"


def save(path: Path, recipe: Recipe, progress: Progress, algorithm: Algorithm) -> None:
    arrays, state = _arrays(algorithm), dict(algorithm.rng.bit_generator.state)
    generator = {name: str(value) for name, value in (state.pop("state") | state).items()}
    header = encode_document("checkpoint", _Header(recipe, progress, generator, _checksum(arrays)))
    with replacing(path) as partial:
        np.savez(
            partial, **arrays, **{".header": np.frombuffer(header.encode(), np.uint8)}, allow_pickle=False
        )


def restore(path: Path, recipe: Recipe, algorithm: Algorithm) -> Progress:
    """Put a newly made algorithm in the saved state."""
    with reading("checkpoint", path):
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = decode_document("checkpoint", arrays.pop(".header").tobytes(), _Header)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            KeyError,
            NotImplementedError,
            AttributeError,
        ) as error:
            raise ValueError(
                f"it is cut short, damaged or foreign ({error}); delete it to start again"
            ) from None
        require(header.recipe == recipe, "it belongs to a run with other settings")
        require(
            header.arrays == _checksum(arrays),
            "it was edited after it was saved: its checksum does not match",
        )
        expected = _arrays(algorithm)
        require(arrays.keys() == expected.keys(), f"it does not hold the state of {algorithm.name}")
        for name, array in arrays.items():
            require(array.ndim == expected[name].ndim, f"its array {name} has the wrong shape")

    def restored(name: str, like: Any) -> Any:
        if isinstance(like, tuple):
            return type(like)(*(restored(f"{name}.{key}", part) for key, part in like._asdict().items()))  # type: ignore[attr-defined]
        return like if like is None else arrays[name] if isinstance(like, np.ndarray) else arrays[name].item()

    for name in algorithm.state:
        setattr(algorithm, name, restored(name, getattr(algorithm, name)))
    words = {name: int(text) for name, text in header.generator.items() if name != "bit_generator"}
    inner = {name: words.pop(name) for name in ("state", "inc")}
    algorithm.rng.bit_generator.state = {"bit_generator": "PCG64", "state": inner, **words}
    return header.progress
