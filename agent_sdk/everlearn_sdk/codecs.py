"""The values of each space as bytes, laid out as `spaces.proto` says, and the casting of actions to their space."""

import json
import reprlib
import struct
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.error import CustomSpaceError
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from everlearn_sdk.json_space import Json
from everlearn_sdk.spaces import to_json

_COUNT = struct.Struct("<I")
_INT64 = struct.Struct("<q")


class OutsideSpaceError(ValueError):
    """A value is not of its space."""


def _outside(value: Any, reason: str) -> OutsideSpaceError:
    return OutsideSpaceError(f"{reprlib.repr(value.tolist() if _is_small_array(value) else value)} {reason}")


def _is_small_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.size <= 100


class Codec:
    """Encodes the values of one space. Only `cast` looks at bounds, since worlds often overstep their own."""

    def encode(self, value: Any) -> bytes:
        raise NotImplementedError

    def read(self, data: bytes, at: int) -> tuple[Any, int]:
        """The value that starts at `at`, and where it ends."""
        raise NotImplementedError

    def cast(self, value: Any, clip: bool) -> Any:
        """The action in the space's own type, if that keeps its meaning. `clip` moves it into the bounds."""
        raise NotImplementedError

    def admit(self, value: Any, clip: bool) -> tuple[Any, bytes]:
        """What `cast` makes of an action, and its bytes."""
        return (action := self.cast(value, clip)), self.encode(action)

    def decode(self, data: bytes) -> Any:
        try:
            value, end = self.read(data, 0)
        except (struct.error, ValueError, IndexError, RecursionError) as error:
            raise OutsideSpaceError(f"{len(data)} bytes don't have the layout of the space ({error})") from None
        if end != len(data):
            raise OutsideSpaceError(f"{len(data)} bytes were sent where the space takes {end}")
        return value


def codec_for(space: Space[Any]) -> Codec:
    """The codec of a space that `space_from_message` built."""
    match space:
        case spaces.Discrete():
            return _Discrete(int(space.start), int(space.start) + int(space.n) - 1)
        case spaces.Box():
            return _Array(space.low, space.high)
        case spaces.MultiDiscrete():
            return _Array(space.start, space.start + (space.nvec - 1))
        case spaces.MultiBinary():
            return _Array(np.zeros(space.shape, np.int8), np.ones(space.shape, np.int8))
        case spaces.Text():
            return _Text()
        case Json():
            return _Json()
        case spaces.Tuple():
            return _Tuple(space.spaces)
        case spaces.Dict():
            return _Dict(space.spaces)
        case spaces.Sequence():
            return _Sequence(space.feature_space, space.stack)
        case spaces.OneOf():
            return _OneOf(space.spaces)
        case spaces.Graph():
            return _Graph(space)
    raise ValueError(f"{type(space).__name__} has no codec")


def _numbers(value: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """`value` as an array of `shape`, which it may differ from by dimensions of length one."""
    try:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    except (TypeError, ValueError):
        raise _outside(value, "is not an array of numbers") from None
    if array.dtype.kind not in "biuf":
        raise _outside(value, "is not an array of numbers" if shape else "is not a number")
    if array.shape != shape:
        if array.squeeze().shape != tuple(length for length in shape if length != 1):
            raise _outside(array, f"has the shape {array.shape}, not {shape}")
        array = array.reshape(shape)
    return array


def _require_whole(array: NDArray[Any]) -> None:
    if array.dtype.kind == "f" and not (np.isfinite(array) & (array == np.rint(array))).all():
        raise _outside(array, "is NaN or holds NaN" if np.isnan(array).any() else "is not a whole number")


class _Discrete(Codec):
    def __init__(self, low: int, high: int) -> None:
        self._low, self._high = low, high

    def encode(self, value: Any) -> bytes:
        try:
            return _INT64.pack(value if type(value) is int else self._whole(value))
        except struct.error:
            raise _outside(value, "is too large") from None

    def read(self, data: bytes, at: int) -> tuple[int, int]:
        return _INT64.unpack_from(data, at)[0], at + 8

    def decode(self, data: bytes) -> Any:
        return _INT64.unpack(data)[0] if len(data) == 8 else super().decode(data)

    def cast(self, value: Any, clip: bool) -> int:
        number = value if type(value) is int else self._whole(value)
        if self._low <= number <= self._high:
            return number
        if clip:
            return min(max(number, self._low), self._high)
        raise _outside(number, f"is not in {self._low}..{self._high}")

    def admit(self, value: Any, clip: bool) -> tuple[Any, bytes]:
        if type(value) is int and self._low <= value <= self._high:
            return value, _INT64.pack(value)
        return super().admit(value, clip)

    @staticmethod
    def _whole(value: Any) -> int:
        if not isinstance(value, np.integer):
            _require_whole(value := _numbers(value, ()))
        return int(value)


class _Array(Codec):
    def __init__(self, low: NDArray[Any], high: NDArray[Any]) -> None:
        self._low, self._high = low, high
        self._shape, self._dtype, self._size = low.shape, low.dtype, low.size
        self._bytes = low.nbytes

    def encode(self, value: Any) -> bytes:
        if type(value) is not np.ndarray or value.shape != self._shape or value.dtype != self._dtype:
            given = _numbers(value, self._shape)
            with np.errstate(all="ignore"):
                value = given.astype(self._dtype)
            if self._dtype.kind != "f" and not np.array_equal(value, given):
                raise _outside(given, f"doesn't fit the type {self._dtype}")
        data: bytes = value.tobytes()
        return data

    def read(self, data: bytes, at: int) -> tuple[NDArray[Any], int]:
        array = np.frombuffer(data, self._dtype, self._size, at).reshape(self._shape)
        return array.copy(), at + array.nbytes

    def decode(self, data: bytes) -> Any:
        if len(data) != self._bytes:
            return super().decode(data)
        return np.ndarray(self._shape, self._dtype, data).copy()

    def cast(self, value: Any, clip: bool) -> NDArray[Any]:
        array = _numbers(value, self._shape)
        if self._dtype.kind == "f":
            # The bounds were rounded to this type, so the action is too before it is compared with them.
            with np.errstate(over="ignore"):
                array = array.astype(self._dtype)
        else:
            _require_whole(array)
        if clip:
            array = np.asarray(np.clip(array, self._low, self._high))
        if not np.isfinite(array).all():
            raise _outside(array, "is NaN or holds NaN" if np.isnan(array).any() else "is infinite")
        if not ((array >= self._low) & (array <= self._high)).all():
            raise _outside(array, "is out of bounds")
        return array.astype(self._dtype)


class _Text(Codec):
    def encode(self, value: Any) -> bytes:
        data = _Text.cast(self, value, False).encode(errors="replace")
        return _COUNT.pack(len(data)) + data

    def read(self, data: bytes, at: int) -> tuple[Any, int]:
        end = at + 4 + _COUNT.unpack_from(data, at)[0]
        return data[at + 4 : end].decode(), end

    def cast(self, value: Any, clip: bool) -> str:
        if not isinstance(value, str):
            raise _outside(value, "is not text")
        return value


class _Json(_Text):
    def encode(self, value: Any) -> bytes:
        try:
            text = to_json(value)
        except (TypeError, ValueError, RecursionError) as error:
            raise _outside(value, f"is not JSON ({error})") from None
        return super().encode(text)

    def read(self, data: bytes, at: int) -> tuple[Any, int]:
        text, end = super().read(data, at)
        return json.loads(text), end

    def cast(self, value: Any, clip: bool) -> Any:
        return value


class _Tuple(Codec):
    def __init__(self, parts: Iterable[Space[Any]]) -> None:
        self._parts = [codec_for(part) for part in parts]

    def _split(self, value: Any) -> Iterable[tuple[Codec, Any]]:
        is_sequence = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim)
        if not is_sequence or len(value) != len(self._parts):
            raise _outside(value, f"is not a tuple of {len(self._parts)} values")
        return zip(self._parts, value, strict=True)

    def _join(self, values: Iterable[Any]) -> Any:
        return tuple(values)

    def encode(self, value: Any) -> bytes:
        return b"".join(codec.encode(part) for codec, part in self._split(value))

    def read(self, data: bytes, at: int) -> tuple[Any, int]:
        values = []
        for codec in self._parts:
            value, at = codec.read(data, at)
            values.append(value)
        return self._join(values), at

    def cast(self, value: Any, clip: bool) -> Any:
        return self._join(codec.cast(part, clip) for codec, part in self._split(value))


class _Dict(_Tuple):
    def __init__(self, parts: Mapping[str, Space[Any]]) -> None:
        super().__init__(parts.values())
        self._keys = dict.fromkeys(parts).keys()

    def _split(self, value: Any) -> Iterable[tuple[Codec, Any]]:
        if not isinstance(value, Mapping) or value.keys() != self._keys:
            raise _outside(value, f"is not a dict with the keys {list(self._keys)}")
        return zip(self._parts, (value[key] for key in self._keys), strict=True)

    def _join(self, values: Iterable[Any]) -> Any:
        return dict(zip(self._keys, values, strict=True))


class _Sequence(Codec):
    def __init__(self, item: Space[Any], stack: bool) -> None:
        self._space, self._item = item, codec_for(item)
        self._stacked = batch_space(item, 1) if stack else None

    def _split(self, value: Any) -> list[Any]:
        try:
            return list(value if self._stacked is None else iterate(self._stacked, value))
        except (TypeError, ValueError, KeyError, IndexError, CustomSpaceError):
            raise _outside(value, "is not a sequence") from None

    def _join(self, items: list[Any]) -> Any:
        if self._stacked is None:
            return tuple(items)
        stack: Any = create_empty_array(self._space, len(items))
        return concatenate(self._space, items, stack) if items else stack

    def encode(self, value: Any) -> bytes:
        items = self._split(value)
        return _COUNT.pack(len(items)) + b"".join(map(self._item.encode, items))

    def read(self, data: bytes, at: int) -> tuple[Any, int]:
        (count,), at = _COUNT.unpack_from(data, at), at + 4
        if count > len(data):
            raise ValueError(f"they can't hold {count} items")
        items = []
        for _ in range(count):
            item, at = self._item.read(data, at)
            items.append(item)
        return self._join(items), at

    def cast(self, value: Any, clip: bool) -> Any:
        return self._join([self._item.cast(item, clip) for item in self._split(value)])


class _OneOf(Codec):
    def __init__(self, options: Iterable[Space[Any]]) -> None:
        self._options = [codec_for(option) for option in options]
        self._index = _Discrete(0, len(self._options) - 1)

    def _split(self, value: Any) -> tuple[int, Any]:
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise _outside(value, "is not a pair of an option's index and its value")
        return self._index.cast(value[0], False), value[1]

    def encode(self, value: Any) -> bytes:
        index, chosen = self._split(value)
        return _COUNT.pack(index) + self._options[index].encode(chosen)

    def read(self, data: bytes, at: int) -> tuple[Any, int]:
        (index,) = _COUNT.unpack_from(data, at)
        chosen, end = self._options[index].read(data, at + 4)
        return (index, chosen), end

    def cast(self, value: Any, clip: bool) -> Any:
        index, chosen = self._split(value)
        return index, self._options[index].cast(chosen, clip)


class _Graph(Codec):
    def __init__(self, space: spaces.Graph) -> None:
        self._space = space
        self._nodes = _Sequence(space.node_space, stack=True)
        self._edges = None if space.edge_space is None else _Sequence(space.edge_space, stack=True)
        self._links = _Sequence(spaces.Box(0, np.iinfo(np.int32).max, (2,), np.int64), stack=True)

    def _split(self, value: Any) -> list[tuple[Codec | None, Any]]:
        if not isinstance(value, tuple) or len(value) != 3 or (self._edges is None and value[1] is not None):
            raise _outside(value, "is not a GraphInstance of the space")
        return [(self._edges, value[1]), (self._links, value[2])]

    def encode(self, value: Any) -> bytes:
        rest = [
            _COUNT.pack(0) if codec is None or part is None else _COUNT.pack(1) + codec.encode(part)
            for codec, part in self._split(value)
        ]
        return b"".join([self._nodes.encode(value[0]), *rest])

    def read(self, data: bytes, at: int) -> tuple[Any, int]:
        nodes, at = self._nodes.read(data, at)
        rest = []
        for codec in (self._edges, self._links):
            (present,), part, at = _COUNT.unpack_from(data, at), None, at + 4
            if present > (codec is not None):
                raise ValueError(f"a graph has the flag {present} where it takes {'0 or 1' if codec else '0'}")
            if present and codec:
                part, at = codec.read(data, at)
            rest.append(part)
        return spaces.GraphInstance(nodes, *rest), at

    def cast(self, value: Any, clip: bool) -> Any:
        rest = [None if codec is None or part is None else codec.cast(part, clip) for codec, part in self._split(value)]
        graph = spaces.GraphInstance(self._nodes.cast(value[0], clip), *rest)
        if not self._space.contains(graph):
            raise _outside(value, "has edges that don't match its nodes")
        return graph
