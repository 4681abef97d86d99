"""Sets of branches as bits, in uint64 arrays whose last axis is the word."""

import numpy as np


def packed(marks: np.ndarray) -> np.ndarray:
    """From `marks[row, branch]`."""
    if spare := -marks.shape[1] % 64:
        marks = np.concatenate([marks, np.zeros((len(marks), spare), marks.dtype)], axis=1)
    words = np.packbits(marks.ravel(), bitorder="little").view(np.uint64)
    return words.reshape(len(marks), marks.shape[1] // 64)


def unpacked(sets: np.ndarray, branches: int) -> np.ndarray:
    return np.unpackbits(sets.view(np.uint8), axis=-1, count=branches, bitorder="little").view(bool)


def holds(sets: np.ndarray, rows: np.ndarray, branches: np.ndarray) -> np.ndarray:
    return (sets.view(np.uint8)[rows, branches >> 3] >> (branches & 7) & 1).astype(bool)


def sizes(sets: np.ndarray) -> np.ndarray:
    """The number of branches in each set."""
    return np.bitwise_count(sets).sum(axis=-1, dtype=int)


def size(sets: np.ndarray) -> int:
    """The sum of the sets' sizes."""
    return int(np.bitwise_count(sets).sum())
