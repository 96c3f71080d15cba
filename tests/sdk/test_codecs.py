"""Spaces and their values on the wire."""

import struct

import numpy as np
import pytest
from gymnasium import Space, spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from minigrid.core.mission import MissionSpace

from everlearn_sdk import Json
from everlearn_sdk.codecs import OutsideSpaceError, codec_for
from everlearn_sdk.spaces import info_from_message, info_to_message, space_from_message, space_to_message
from tests.lab.worlds import every_space, same

SPACES = every_space().spaces
BOX = spaces.Box(-0.1, 0.1, (2,))
BYTES = spaces.Box(0, 255, (1,), np.uint8)


@pytest.mark.parametrize("name", SPACES)
def test_a_space_and_its_values_survive_the_wire(name):
    space = SPACES[name]
    rebuilt = space_from_message(space_to_message(space))
    assert rebuilt == space
    space.seed(0)
    codec = codec_for(rebuilt)
    for value in (space.sample() for _ in range(30)):
        decoded = codec.decode(codec.encode(value))
        assert same(decoded, value)
        assert decoded in space
        assert same(codec.cast(decoded, clip=False), value)


def test_the_layout_is_the_one_that_the_protocol_states():
    space = spaces.Tuple([spaces.Discrete(5), BOX, spaces.Text(3), spaces.Sequence(spaces.MultiBinary(1)), Json()])
    data = codec_for(space).encode((3, [0.5, -1], "é", ([1], [0]), {"a": None}))
    assert data == struct.pack("<qffI2sIbbI10s", 3, 0.5, -1, 2, "é".encode(), 2, 1, 0, 10, b'{"a":null}')


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(list(SPACES)), st.binary(max_size=40))
def test_any_bytes_give_a_value_of_the_space_or_a_clear_error(name, data):
    codec = codec_for(SPACES[name])
    try:
        action = codec.cast(codec.decode(data), clip=False)
    except OutsideSpaceError:
        return
    assert action in SPACES[name] or name in ("text", "json")


@pytest.mark.parametrize(
    ("space", "given", "clip", "taken"),
    [
        (spaces.Discrete(3), 2.0, False, 2),
        (spaces.Discrete(3), np.array([1], np.uint8), False, 1),
        (spaces.Discrete(3), True, False, 1),
        (spaces.Discrete(3, start=1), -5, True, 1),
        (BOX, np.zeros(2), False, np.zeros(2, np.float32)),
        (BOX, [[0.1, -0.1]], False, BOX.high * np.float32([1, -1])),
        (BOX, [np.inf, 0], True, np.float32([0.1, 0])),
        (BYTES, 300, True, np.uint8([255])),
        (spaces.Text(3), "Hello world.", False, "Hello world."),
        (Json({"type": "object"}), [1], False, [1]),
    ],
)
def test_an_action_is_cast_where_that_keeps_its_meaning(space, given, clip, taken):
    action = codec_for(space).cast(given, clip)
    assert same(action, taken)
    assert getattr(action, "dtype", type(action)) == getattr(taken, "dtype", type(taken))


@pytest.mark.parametrize(
    ("space", "given", "clip", "cause"),
    [
        (spaces.Discrete(3), 1.5, True, "not a whole number"),
        (spaces.Discrete(3), "1", False, "not a number"),
        (spaces.Discrete(3), [0, 1], False, "shape"),
        (BOX, [np.nan, 0], True, "NaN"),
        (BOX, [0.2, 0], False, "out of bounds"),
        (spaces.Box(-np.inf, np.inf, (1,)), 1e300, False, "infinite"),
        (BYTES, 256, False, "out of bounds"),
        (spaces.Dict(a=BOX), {"b": [0, 0]}, False, "keys"),
        (spaces.Text(3), 5, False, "not text"),
    ],
)
def test_an_action_is_refused_where_a_cast_would_change_it(space, given, clip, cause):
    with pytest.raises(OutsideSpaceError, match=cause):
        codec_for(space).cast(given, clip)


def test_an_observation_is_never_rounded_into_a_type_that_cant_hold_it():
    with pytest.raises(OutsideSpaceError, match="doesn't fit"):
        codec_for(BYTES).encode([0.5])


def test_a_mission_is_text_and_an_unknown_space_is_refused():
    assert "go to the red ball" in space_from_message(space_to_message(MissionSpace(lambda: "go")))
    with pytest.raises(ValueError, match="not one of Gymnasium's spaces"):
        space_to_message(Space())


def test_a_revealed_action_mask_can_be_sampled_with():
    info = info_from_message(info_to_message({"action_mask": np.int8([0, 1]), "level": np.int64(3)}))
    assert (spaces.Discrete(2).sample(mask=info["action_mask"]), info["level"]) == (1, 3)


def test_json_samples_follow_the_schema_and_the_seed():
    point = {"type": "array", "items": {"type": "number", "minimum": -1, "maximum": 1}, "minItems": 3, "maxItems": 3}
    move = {"properties": {"type": {"const": "move"}, "to": {"$ref": "#/$defs/point"}}, "required": ["type", "to"]}
    say = {
        "properties": {"text": {"type": "string"}, "n": {"type": "integer"}},
        "required": ["text"],
        "additionalProperties": False,
    }
    schema = {"$defs": {"point": point}, "type": "object", "oneOf": [move, say]}
    one, other = Json(schema, seed=1), Json(schema, seed=1)
    samples = [one.sample() for _ in range(20)]
    assert samples == [other.sample() for _ in range(20)]
    assert {"to" in sample for sample in samples} == {True, False}
    assert {"type": "move"} not in one
