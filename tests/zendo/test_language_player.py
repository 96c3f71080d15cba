"""The language-model player, against scripted endpoints."""

import json
import re

import pytest

from everlearn.agents.zendo import dialogue
from everlearn.agents.zendo.language import LanguagePlayer
from tests.llm.driving import in_turn
from tests.llm.endpoint import Endpoint, text_of
from tests.zendo.playing import begin, born, moves, play, world

RULE, OPPOSITE = "there is a cone", "there are no cones"
CANDIDATES = ["there is a red piece", "there is a cube", "there is a large piece", "all pieces are small", RULE]
BUILD = {"type": "BUILD_TEST", "description": "a small red cone", "prediction": "Ko"}


def acting(**action):
    return f"Pieces [0] and [1] differ.\nAction: {json.dumps(action)}"


def guessing(rule):
    return acting(type="GUESS_RULE", rule=rule)


def observed(request):
    return json.loads(re.search(r"^Observation: (.*)", text_of(request["messages"][1]), re.M)[1])


def complaint(request):
    return text_of(request["messages"][-1])


def pooling(request):
    """Proposes the same rules every time, and guesses the first that it is told fits."""
    fitting = [each.partition(":")[0] for each in observed(request)["hypotheses"] if each.endswith("every example")]
    listed = "".join(f"Hypothesis: {rule}\n" for rule in CANDIDATES)
    return listed + (guessing(fitting[0]) if fitting else acting(type="REQUEST_NEW"))


def player(endpoint, env, **params):
    return born(LanguagePlayer, env, model="scripted", base_url=endpoint.url, **params)


def first_action(model, env, **params):
    with Endpoint(model) as endpoint:
        agent = player(endpoint, env, **params)
        return agent.act(begin(agent, env)), endpoint.requests


def test_the_model_is_told_the_whole_game_and_how_its_hypotheses_fare():
    env = world(RULE)
    with Endpoint(pooling) as endpoint:
        game = play(player(endpoint, env), env)
    assert game["won"]
    last = observed(endpoint.requests[-1])
    assert len(last["examples"]) == len(game["scenes"]) > 3
    for number, (told, scene) in enumerate(zip(last["examples"], game["scenes"], strict=True)):
        assert told.startswith(f"Scene {number} is {scene['label']}")
        assert told.endswith(scene["text"])
    cubeless = [
        str(at) for at, each in enumerate(game["scenes"]) if ("cube" in each["text"]) != (each["label"] == "Ko")
    ]
    assert any(
        each.startswith("there is a cube:") and each.endswith(", ".join(cubeless)) for each in last["hypotheses"]
    )
    system = text_of(endpoint.requests[0]["messages"][0])
    assert env.instructions in system
    assert "Work step by step" in system
    assert "left out" not in text_of(endpoint.requests[-1]["messages"][1])


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (guessing(OPPOSITE), "fails on scenes 0, 1, 2: scene 0 is Ko, and that rule is false of it"),
        (guessing("a cone is next to a cube"), "next to"),
        (acting(type="GUESS_RULE"), 'needs "rule"'),
        (acting(type="PONDER"), "PONDER"),
        (acting(type="LOOK", scene=3), "from 0 to 2"),
        (acting(type="BUILD_TEST", pieces=[{"color": "red", "shape": "cone", "size": "small"}] * 2,
                relations=[["on_top_of", 0, 1]]), "can't carry"),
        ('Action: {"type": "LOOK", "scene": ' + "[" * 600 + "]" * 600 + "}", "can't be used"),
        ("It must be about cones.", "must end with a line"),
    ],
)  # fmt: skip
def test_the_model_is_asked_to_mend_what_would_be_wasted(reply, problem):
    action, requests = first_action(in_turn(reply, guessing(RULE)), world(RULE))
    assert action == {"type": "GUESS_RULE", "rule": RULE}
    assert len(requests) == 2
    assert problem in complaint(requests[1])


def test_with_tokens_a_scene_needs_a_prediction_and_a_guess_needs_a_token():
    unpredicted = acting(type="BUILD_TEST", description="a red cone")
    replies = in_turn(guessing(RULE), acting(type="REQUEST_NEW"), unpredicted, acting(**BUILD))
    action, requests = first_action(replies, world(RULE, protocol="tokens"), repairs=3)
    assert action == BUILD
    for request, word in zip(requests[1:], ["token", "REQUEST_NEW", "prediction"], strict=True):
        assert word in complaint(request)
    assert "Action: " + json.dumps({"type": "REQUEST_NEW"}) not in text_of(requests[0]["messages"][0])


@pytest.mark.parametrize("hybrid", [False, True])
def test_a_model_that_never_mends_its_guess_loses_and_the_guess_stays_in(hybrid):
    env = world(RULE, max_examples=6)
    with Endpoint(lambda _: f"Hypothesis: {OPPOSITE}\n{guessing(OPPOSITE)}") as endpoint:
        game = play(player(endpoint, env, hybrid=hybrid, repairs=1), env)
    assert not game["won"]
    assert not moves(game, "GUESS_RULE")
    assert len(moves(game, "BUILD_TEST")) == 3
    assert (game["looks"], len(endpoint.requests)) == ((0, 6) if hybrid else (5, 16))


def test_a_misread_scene_does_not_hold_the_right_guess_back():
    def misreading(observation):
        if observation["game"]["outcome"] == "started":
            observation["game"]["shown"][2]["symbols"]["pieces"][0]["shape"] = "cone"
        return observation

    env = world(RULE)
    with Endpoint(lambda _: guessing(RULE)) as endpoint:
        game = play(player(endpoint, env, repairs=0), env, alter=misreading)
    assert [move["type"] for move in game["moves"][1:]] == ["LOOK", "GUESS_RULE"]
    assert game["won"]


def test_an_action_that_the_master_refused_is_shown_and_not_sent_again():
    env, vague = world(RULE, max_examples=5), BUILD | {"description": "a red cone next to a cube"}
    with Endpoint(lambda _: acting(**vague)) as endpoint:
        game = play(player(endpoint, env, repairs=0), env)
    assert [move["outcome"] for move in game["moves"][1:]] == ["refused", "shown", "shown"]
    assert observed(endpoint.requests[1])["refused_action"] == vague


def test_a_guess_that_only_perception_speaks_against_goes_out_if_the_model_stands_by_it():
    action, requests = first_action(lambda _: guessing(OPPOSITE), world(RULE, observation="pixels"), repairs=1)
    assert (action["rule"], len(requests)) == (OPPOSITE, 2)


@pytest.mark.parametrize(("context", "images"), [(32_768, 3), (4500, 2)])
def test_with_images_the_model_gets_no_words_for_the_scenes(context, images):
    env = world(RULE, observation="both")
    _, (request,) = first_action(lambda _: acting(**BUILD), env, sees="images", context_tokens=context)
    assert [part["type"] for part in request["messages"][1]["content"]] == ["text"] + ["image_url"] * images
    assert observed(request)["examples"][2] == f"Scene 2 is Not-Ko. See image {images}."
    assert not re.search("cone|cube|sphere", str(observed(request)))


def test_with_perception_the_model_gets_words_from_the_pixels():
    env = world(RULE, observation="pixels")
    _, (request,) = first_action(lambda _: acting(**BUILD), env, sees="perception")
    assert isinstance(request["messages"][1]["content"], str)
    assert ["cone" in each for each in observed(request)["examples"]] == [True, True, False]


@pytest.mark.parametrize("protocol", ["open", "tokens"])
def test_in_hybrid_mode_the_model_only_proposes(protocol):
    env = world(RULE, protocol=protocol)
    reply = "".join(f"{at}. **Hypothesis:** {rule}.\n" for at, rule in enumerate(["cones are nice", *CANDIDATES], 1))
    with Endpoint(lambda _: reply + guessing(OPPOSITE)) as endpoint:
        game = play(player(endpoint, env, hybrid=True), env)
    assert game["won"]
    assert {move["guess"] for move in moves(game, "GUESS_RULE")} <= set(CANDIDATES)
    assert "Action:" not in text_of(endpoint.requests[0]["messages"][0])
    if protocol == "tokens":
        assert "nice" in observed(endpoint.requests[1])["unreadable_hypotheses"][0]


def test_it_remembers_the_rules_that_it_found_while_learning():
    env = world(RULE)
    with Endpoint(lambda _: guessing(RULE)) as endpoint:
        agent = player(endpoint, env, memory="recent")
        for learning in (False, True, True):
            play(agent, env, learning=learning)
    assert [text_of(each["messages"][1]).count(f"The rule was: {RULE}.") for each in endpoint.requests] == [0, 0, 1]


def test_lines_are_found_however_a_model_dresses_them():
    reply = '<think>Hypothesis: x</think>- Hypothesis #2: "a".\nhypothesis: `b`\nNo hypothesis: c\n**Action:** {"a": 1}'
    assert (dialogue.hypotheses_in(reply), dialogue.action_in(reply)) == (["a", "b"], '{"a": 1}')


@pytest.mark.parametrize(
    ("params", "cause"),
    [({"hybird": True}, 'did you mean "hybrid"'), ({"sees": "pixels"}, "images"), ({"hypotheses": 0}, "at least 1")],
)
def test_bad_parameters_are_named(params, cause):
    with pytest.raises(ValueError, match=cause):
        born(LanguagePlayer, world(), model="m", base_url="http://127.0.0.1:9/v1", **params)


def test_it_plays_in_a_study_and_its_tokens_are_counted(lab):
    with Endpoint(pooling) as endpoint:
        lab.write(
            agents={"model": {"builtin": "zendo_llm", "params": {"model": "scripted", "base_url": endpoint.url}}},
            tasks={"cone": {"world": "everlearn/Zendo-v1", "params": {"rule": RULE}}},
            phases=[{"task": "cone", "episodes": 2}],
        )
        run = lab.run()
    assert run.rows(role="learn")["score"].tolist() == [1, 1]
    assert run.rows()["tokens"].sum() == endpoint.tokens
