"""From an order to what stands on the table, and to pictures of it."""

import itertools
import sys

import numpy as np
import pytest

from everlearn.worlds.zendo.builder import Builder
from everlearn.worlds.zendo.misreading import misread
from everlearn.worlds.zendo.orders import read_build, read_camera
from everlearn.worlds.zendo.physics import Physics
from everlearn_sdk.zendo import PIECES, SOLIDS, Scene, ZendoError, draw_scenes
from everlearn_sdk.zendo.camera import FAR, intrinsics
from everlearn_sdk.zendo.geometry import MARGIN, TOUCH, Placed, gap
from everlearn_sdk.zendo.table_rules import check_scene, completed
from tests.zendo.inventing import heaps

BOTH = pytest.mark.parametrize("vocabulary", [SOLIDS, PIECES], ids=str)
PHYSICS = Physics()
BUILDER = Builder(PHYSICS)
ON = {("on_top_of", 0, 1), ("touching", 0, 1)}


def piece(words, *position, **more):
    vocabulary = SOLIDS if words.split()[0] in SOLIDS.attributes["size"] else PIECES
    return dict(zip(vocabulary.attributes, words.split(), strict=True)) | {"position": position or None} | more


def cube(*position):
    return piece("small red cube", *position)


def build(vocabulary=SOLIDS, earlier=None, slip=0, seed=0, **order):
    rng = np.random.default_rng(seed)
    pieces, handled = read_build(vocabulary, order, [earlier], rng)
    return BUILDER.with_slips(BUILDER.from_places(pieces), handled, slip, rng)


def test_english_relations_and_coordinates_give_the_same_scene():
    top, foot = "small red sphere", "large blue cube"
    built = [
        build(description=f"A {top} on top of a {foot}."),
        build(pieces=[piece(top), piece(foot)], relations=[["on_top_of", 0, 1]]),
        build(pieces=[piece(top, 0, 0, 0.13), piece(foot, 0, 0)]),
    ]
    kinds = tuple(min(SOLIDS.kinds_of(words.split())) for words in (top, foot))
    assert {each.scene for each in built} == {Scene(SOLIDS, kinds, frozenset(ON))}


def test_english_can_count_go_back_to_a_piece_and_leave_attributes_to_chance():
    scene = build(description="two cones left of a red cube. A sphere is on the cube").scene
    assert [SOLIDS.kinds[kind]["shape"] for kind in scene.kinds] == ["cone", "cone", "cube", "sphere"]
    assert scene.pairs("left_of") == [(0, 2), (0, 3), (1, 2), (1, 3)]
    assert scene.pairs("on_top_of") == [(3, 2)]


@BOTH
def test_a_scene_is_built_with_the_relations_asked_for_and_no_others(vocabulary):
    rng = np.random.default_rng(0)
    for scene in map(draw_scenes(vocabulary, rng, 15).scene, range(15)):
        assert BUILDER.from_relations(scene, rng).scene == scene


@BOTH
def test_each_piece_stays_on_whatever_can_carry_it(vocabulary):
    rng = np.random.default_rng(0)
    for kinds in itertools.product(sorted(vocabulary.kinds_of(["red"])), repeat=2):
        if vocabulary.can_carry(*kinds[::-1]):
            scene = Scene(vocabulary, kinds, frozenset(ON))
            assert BUILDER.from_relations(scene, rng).scene == scene


@pytest.mark.parametrize(("more", "holds"), [(-0.001, False), (0, False), (0.001, True)])
def test_left_of_needs_more_than_the_margin(more, holds):
    assert build(pieces=[cube(0, 0), cube(MARGIN + more, 0.2)]).scene.facts == ({("left_of", 0, 1)} if holds else set())


@pytest.mark.parametrize(("space", "holds"), [(0, True), (TOUCH - 0.001, True), (TOUCH + 0.001, False)])
def test_touching_allows_a_small_gap(space, holds):
    assert build(pieces=[cube(0, 0), cube(0, 0.06 + space)]).scene.facts == ({("touching", 0, 1)} if holds else set())


def test_a_piece_points_at_the_first_one_ahead_if_it_is_flat():
    row = [piece("red flat block", 0, 0), piece("red upright wedge", 0.2, 0), piece("red doorstop wedge", 0.4, 0)]
    assert build(PIECES, pieces=row).scene.facts == {("pointing_at", 0, 1)}
    row[0]["yaw"], row[2]["yaw"] = 90, 180
    assert build(PIECES, pieces=row).scene.facts == {("pointing_at", 2, 1)}


def test_what_is_labelled_is_what_has_settled():
    assert build(pieces=[cube(0, 0, 0.1)]).pieces[0].z == 0
    toppled = build(PIECES, pieces=[piece("red flat block", 0, 0), piece("blue upright block", 0, 0.04)]).scene
    assert PIECES.called(toppled.kinds[1]) == "blue flat block"


@pytest.mark.parametrize(
    ("order", "reason"),
    [
        ({}, 'give "description"'),
        ({"description": "8 cubes"}, "1 to 7 pieces, not 8"),
        ({"description": "a cube on a cone"}, "cone .* can't carry"),
        ({"description": "two cones on a cube"}, "can carry one piece only"),
        ({"description": "a cube near a cone"}, '"near" is vague'),
        ({"description": "a cube left of a cone left of the cube"}, "in a circle"),
        ({"description": "a cube touching the cone"}, '"the cone" must mean one'),
        ({"pieces": [cube()] * 8}, "the limit is 7"),
        ({"pieces": [cube()] * 2, "relations": [["on_top_of", 0, 1], ["on_top_of", 1, 0]]}, "on top of itself"),
        ({"pieces": [cube()] * 2, "relations": [["on_top_of", 0, 1], ["left_of", 0, 1]]}, "in one tower"),
        ({"pieces": [cube()] * 2, "relations": [["touching", 0, 2]]}, "from 0 to 1"),
        ({"pieces": [cube(0, 0)], "relations": [["touching", 0, 0]]}, "not both"),
        ({"pieces": [cube(0, 0, 0), cube(0.03, 0, 0)]}, "inside each other"),
        ({"pieces": [cube(0, 0), cube(0.07, 0), cube(0.035, 0)]}, "can rest on one piece only"),
        ({"pieces": [cube(0.8, 0)]}, "from -0.75 to 0.75"),
        ({"pieces": [cube(float("nan"), 0)]}, "from -0.75 to 0.75"),
        ({"pieces": [piece("small purple cube")]}, 'unknown color "purple"'),
    ],
)
def test_an_impossible_scene_is_refused_with_the_reason(order, reason):
    with pytest.raises(ZendoError, match=reason):
        build(**order)


def test_relations_that_no_layout_has_are_refused():
    with pytest.raises(ZendoError, match="try coordinates"):
        build(description="a small cube on a large cube, a small sphere touching the small cube")


@pytest.fixture(scope="module")
def tower():
    return build(pieces=[piece("small red cone", 0, 0, 0.13), piece("large blue cube", 0, 0), cube(0.3, 0)])


@pytest.mark.parametrize(
    ("order", "count", "stacked"),
    [
        ({}, 3, [(0, 1)]),
        ({"moves": [{"piece": 0, "to": [-0.3, 0]}]}, 3, []),
        ({"moves": [{"piece": "the cone", "on": [0.3, 0.02]}]}, 3, [(0, 2)]),
        ({"moves": [{"piece": "blue cube", "remove": True}, {"piece": 2, "yaw": 45}]}, 2, []),
        ({"pieces": [cube(0.3, 0)]}, 4, [(0, 1), (3, 2)]),
    ],
)
def test_pieces_of_an_earlier_scene_are_moved_removed_and_added(tower, order, count, stacked):
    scene = build(earlier=tower, scene=0, **order).scene
    assert (len(scene.kinds), scene.pairs("on_top_of")) == (count, stacked)


@pytest.mark.parametrize(
    ("moves", "reason"),
    [
        ([{"piece": "cube", "remove": True}], "and 2 fit"),
        ([{"piece": [0.5, 0.5], "remove": True}], "no piece is within"),
        ([{"piece": 0, "remove": 0}], "a move has one of"),
        ([{"piece": 0, "on": 0}], "can't go on itself"),
        ([{"piece": 0, "remove": True}] * 2, "has been removed"),
        ([{"piece": each, "remove": True} for each in range(3)], "not 0"),
    ],
)
def test_an_impossible_move_is_refused(tower, moves, reason):
    with pytest.raises(ZendoError, match=reason):
        build(earlier=tower, scene=0, moves=moves)


def test_placements_slip_at_their_rate():
    astray = [build(pieces=[cube(0, 0)], slip=0.3, seed=seed).pieces[0] for seed in range(60)]
    assert 10 <= sum(np.hypot(each.x, each.y) > 0.02 for each in astray) <= 26


def test_a_slip_changes_relations_and_lifts_no_piece_that_was_not_handled():
    pair = build(pieces=[cube(0.3, 0), piece("large blue cube", 0, 0)])
    moves = [{"piece": 0, "to": [0.095, 0]}]
    slipped = [build(earlier=pair, scene=0, moves=moves, slip=1, seed=seed) for seed in range(10)]
    assert all(each.pieces[1].grounded for each in slipped)
    assert len({each.scene for each in slipped}) > 1


@BOTH
def test_real_scenes_keep_to_the_rules_of_the_table_and_stand_again(vocabulary):
    for built in itertools.islice(heaps(vocabulary, BUILDER, np.random.default_rng(0)), 3):
        check_scene(built.scene)
        assert built.scene.facts <= completed(built.scene).facts
        assert BUILDER.from_places(built.pieces).scene == built.scene


def test_the_gap_between_pieces():
    box, ball = (min(SOLIDS.kinds_of(["small", shape])) for shape in ("cube", "sphere"))
    assert gap(Placed(SOLIDS, box, 0, 0, 0, np.pi / 4), Placed(SOLIDS, ball, 0.1, 0)) == pytest.approx(
        0.07 - 0.03 * 2**0.5
    )


@BOTH
@pytest.mark.parametrize(
    "asked",
    [{}, {"azimuth": 200, "elevation": 90}, {"elevation": 0}, {"position": [0.5, 0.4, 0.3], "roll": 30}],
    ids=str,
)
def test_depth_is_metric_from_any_pose(vocabulary, asked):
    built = build(vocabulary, description="a red piece on a red piece, a red piece touching a red piece")
    camera, size = read_camera(asked, built.pieces, 4 / 3), (96, 72)
    rgb, depth = PHYSICS.photograph(built.pieces, camera, *size)
    columns, rows = np.meshgrid(*map(np.arange, size))
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ (camera.pose[:3, :3] @ np.linalg.inv(intrinsics(*size))).T
    expected = np.min([each.hit(camera.pose[:3, 3], rays)[0] for each in built.pieces], 0)
    red, struck = rgb[..., 0] > 2 * rgb[..., 1].astype(int), expected < FAR
    assert (red & struck).sum() > 0.95 * (red | struck).sum()
    assert np.quantile(abs(depth - expected)[red & struck], 0.95) < 0.001
    heights = (camera.pose[:3, 3] + depth[..., None] * rays)[~red & (depth < 3), 2]
    assert abs(heights).max() < 0.001


@pytest.mark.parametrize(
    "asked", [{"elevation": -5}, {"position": [0, 0, 0]}, {"position": [0, 0, 1], "azimuth": 0}, {"zoom": 2}, 5]
)
def test_an_impossible_camera_is_refused(tower, asked):
    with pytest.raises(ZendoError):
        read_camera(asked, tower.pieces, 1)


def test_pictures_and_settling_leave_no_objects_behind(tower):
    def blocks_after_one_more():
        PHYSICS.photograph(PHYSICS.settle(tower.pieces), read_camera({}, tower.pieces, 1), 32, 32)
        return sys.getallocatedblocks()

    assert np.median(np.diff([blocks_after_one_more() for _ in range(6)])) < 50


def test_symbols_are_wrong_at_the_rate_of_the_noise(tower):
    rng, true = np.random.default_rng(0), tower.scene
    read = [misread(true, 0.2, rng) for _ in range(300)]
    assert misread(true, 0, rng) == true
    assert np.mean([SOLIDS.kinds[each.kinds[0]]["color"] != "red" for each in read]) == pytest.approx(0.2, abs=0.06)
    assert np.mean([("on_top_of", 0, 1) not in each.facts for each in read]) == pytest.approx(0.2, abs=0.06)
