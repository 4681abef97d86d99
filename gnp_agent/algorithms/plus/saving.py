"""The state of gnp-plus as checkpoints hold it: typed data in MessagePack, inside one array of bytes."""

from typing import Any, TypeVar

import msgspec
import numpy as np

from gnp_agent.support.checks import require

State = TypeVar("State")


def packed(state: Any) -> np.ndarray:
    return np.frombuffer(msgspec.msgpack.encode(state, enc_hook=_plain), np.uint8)


def unpacked(data: np.ndarray, kind: type[State]) -> State:
    try:
        return msgspec.msgpack.decode(data.tobytes(), type=kind, dec_hook=_rebuilt)
    except (msgspec.DecodeError, TypeError) as error:
        raise ValueError(f"it does not hold the state of gnp-plus ({error})") from None


def _plain(thing: Any) -> Any:
    if isinstance(thing, np.ndarray):
        return [thing.dtype.str, thing.shape, thing.tobytes()]
    return thing.item()


def _rebuilt(kind: type, plain: Any) -> Any:
    dtype, shape, data = plain
    require(np.dtype(dtype).kind in "biuf", f"an array cannot hold {dtype}")
    return np.frombuffer(data, dtype).reshape(shape).copy()
