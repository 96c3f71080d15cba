"""The planner on its own, with every episode taken to be seven steps long."""

import pytest

from everlearn.study.model import Study
from everlearn.study.plan import AgentFacts, Means, Plan, RandomPlay, Recording, WorldFacts, variants
from everlearn.study.planner import ready
from everlearn.study.recording import resolve_recording
from everlearn.study.seeds import birth_seed, episode_seeds, key_of
from everlearn.study.size import workload
from everlearn.study.supply import check_supply
from everlearn_db import Outcome, Position
from tests.harness import change

MEANS = Means(episode_return=0, info={})
AGENT = AgentFacts(version="", code="", shares_process=False, learns_in_act=False, deterministic=True)
WORLD = WorldFacts(
    **dict.fromkeys(["version", "code", "inputs", "spaces"], ""),
    observation_bytes=16,
    free_actions=False,
    episode_limit=7,
    reward_threshold=None,
    score_range=None,
    random=RandomPlay(episode_steps=7, info_keys=[], by_episode=MEANS, by_step=MEANS),
)
TWO_CHANGES = {"late": change(60, x=2), "early": change(30, x=1)}


def plan_of(**keys):
    tasks = {name: {"world": "W"} for name in "abc"}
    plain = {"name": "s", "repeats": 1, "agents": {"one": {"builtin": "random"}}, "tasks": tasks}
    study = Study.model_validate(plain | {"phases": [{"task": "a", "steps": 70}]} | keys)
    worlds = {variant.label: WORLD for variant in variants(study)}
    agents = dict.fromkeys(study.agents, AGENT)
    return Plan(study=study, agents=agents, worlds=worlds, scoring={}, recording=Recording(level="all"))


def unfold(plan):
    """Every segment with where it stopped, in the digest's order."""
    committed, played = {}, []
    while segments := ready(plan, committed):
        for segment in segments:
            at = segment.origin.at
            while segment.place.role != "birth" and not segment.stop.reached(at):
                at = Position(at.step + 7, at.episodes + 1, at.started + 1)
            committed[segment.key] = Outcome(at, snapshot=segment.key)
            played.append((segment, at.step))
    return sorted(played, key=lambda pair: pair[0].path)


def legs(plan, branch):
    return [
        (segment.place.phase, segment.origin.at.step, end, segment.place.events)
        for segment, end in unfold(plan)
        if segment.place.branch == branch and segment.place.role not in ("birth", "probe")
    ]


def probes(plan):
    places = [segment.place for segment, _ in unfold(plan) if segment.place.role == "probe"]
    return [(p.phase, p.lifetime_offset, p.midway) for p in places if p.task == "c"]


def keys(plan):
    return {segment.key for segment, _ in unfold(plan)}


def test_changes_take_effect_at_an_episodes_end_add_up_and_last_to_the_phases_end():
    plan = plan_of(phases=[{"task": "a", "steps": 100, "schedule": TWO_CHANGES}, {"task": "a", "episodes": 2}])
    after = [(1, 35, 63, ("early",)), (1, 63, 105, ("early", "late"))]
    assert legs(plan, "main") == [(1, 0, 35, ()), *after, (2, 0, 14, ())]
    assert legs(plan, "frozen") == after


def test_changes_by_step_and_by_episode_apply_in_the_order_in_which_they_came():
    schedule = {"step": change(30, x=1), "episode": {"start_at_episode": 2, "changes": change(0, x=2)["changes"]}}
    assert legs(plan_of(phases=[{"task": "a", "steps": 40, "schedule": schedule}]), "main")[-1][3] == (
        "episode",
        "step",
    )


def test_changes_within_one_episode_start_one_stretch_and_one_past_the_last_starts_none():
    schedule = {"one": change(8, x=1), "two": change(9, x=2), "never": change(22, x=3)}
    assert legs(plan_of(phases=[{"task": "a", "steps": 23, "schedule": schedule}]), "frozen") == [
        (1, 14, 28, ("one", "two"))
    ]


def test_a_fresh_control_repeats_each_later_tasks_first_phase_from_birth():
    phases = [{"task": name, "steps": 70, "schedule": {"x": change(7, x=1)}} for name in "abab"]
    plan = plan_of(phases=phases, controls=["fresh", "baseline"])
    assert legs(plan, "fresh") == [leg for leg in legs(plan, "main") if leg[0] == 2]
    assert legs(plan, "baseline") == [leg for leg in legs(plan, "main") if leg[0] > 1]
    segments = [segment for segment, _ in unfold(plan)]
    assert next(s for s in segments if s.place.branch == "fresh").origin.snapshot == segments[0].key


@pytest.mark.parametrize(
    ("probe", "taken"),
    [
        ({}, [(0, 0, False), (1, 70, False), (2, 140, False)]),
        ({"at": ["birth", "end"]}, [(0, 0, False), (2, 140, False)]),
        ({"at": [], "every_steps": 35}, [(1, 35, True), (2, 105, True)]),
        ({"episodes": 0}, []),
    ],
)
def test_probes_are_taken_where_the_study_says(probe, taken):
    assert probes(plan_of(phases=[{"task": "a", "steps": 70}] * 2, probe=probe)) == taken


@pytest.mark.parametrize(
    "edit",
    [
        {"name": "other"},
        {"record": "summary"},
        {"metrics": {"window": 3}},
        {"limits": {"call_seconds": 1}},
        {"agents": {"renamed": {"builtin": "random"}}},
    ],
)
def test_what_cant_alter_an_episode_is_in_no_key(edit):
    assert keys(plan_of(**edit)) == keys(plan_of())


@pytest.mark.parametrize(
    "edit",
    [
        {"seed": 1},
        {"reveal_tasks": False},
        {"consolidate_every": 5},
        {"agents": {"one": {"builtin": "random", "params": {"x": 1}}}},
        {"agents": {"one": {"builtin": "random", "envs": 2}}},
        {"agents": {"one": {"builtin": "random", "resources": {"cpu": 2}}}},
        {"tasks": {"a": {"world": "W", "reveal_info": ["x"]}}},
        {"tasks": {"a": {"world": "W", "on_invalid_action": "clip"}}},
        {"tasks": {"a": {"world": "W", "instructions": "x"}}},
        {"phases": [{"task": "a", "steps": 70, "schedule": {"x": change(0, x=1)}}]},
    ],
)
def test_what_can_alter_an_episode_is_in_its_key(edit):
    assert not {segment.key for segment, _ in unfold(plan_of(**edit)) if segment.learning} & keys(plan_of())


def test_the_order_within_a_parameter_is_in_the_key_and_the_order_of_parameters_is_not():
    def born(**params):
        return keys(plan_of(agents={"one": {"builtin": "random", "params": params}}))

    assert born(a=1, b={"x": 1, "y": 2}) == born(b={"x": 1, "y": 2}, a=1) != born(a=1, b={"y": 2, "x": 1})


def test_keys_and_seeds_stay_as_stores_know_them():
    """A change here plays every stored study again, or alters its digest."""
    plan = plan_of(phases=[{"task": "a", "steps": 70, "schedule": TWO_CHANGES}, {"task": "b", "episodes": 2}])
    assert key_of(sorted(keys(plan)))[:16] == "f964102f9e474317"
    assert (birth_seed(7, 0), episode_seeds(7, 0, "a", 1, 0)) == (1958705023, (944168992, 1382521509))


@pytest.mark.parametrize("path", [(7, 0, "a", 1, 0), (2**70, 3, 'é", 1]\\', None, 10**12), (0, 1, "%d", 2, 1)])
def test_the_seeds_of_an_episode_are_hashes_of_its_path(path):
    world, agent = (int(key_of(whose, *path)[:8], 16) >> 1 for whose in ("world", "agent"))
    assert episode_seeds(*path) == (world & ~1 | (path[3] is None), agent)


def test_a_plan_reads_back_as_it_was_stored():
    agents = {"one": {"class": "a:B", "params": {"x": float("inf"), "y": None}, "resources": {"memory": "1Gi"}}}
    tasks = {"a": {"world": "W", "score": "none", "wrappers": ["X", {"Y": {"z": 1}}]}}
    plan = plan_of(agents=agents, tasks=tasks, phases=[{"task": "a", "steps": 70, "schedule": TWO_CHANGES}])
    assert Plan.from_json(plan.to_json()).to_json() == plan.to_json()


def test_the_count_of_segments_that_limits_a_plan_is_never_too_low():
    phases = [{"task": name, "steps": 100, "schedule": TWO_CHANGES} for name in "ab"]
    plan = plan_of(
        phases=phases, controls=["frozen", "fresh", "baseline"], checkpoint_every=20, probe={"every_steps": 45}
    )
    assert len(unfold(plan)) <= workload(plan.study, plan.episode_steps).segments < 1.5 * len(unfold(plan))


@pytest.mark.parametrize(
    ("steps", "size", "level"), [(10**5, 16, "all"), (10**7, 16, "sampled"), (10, 84 * 84 * 3, "sampled")]
)
def test_by_default_all_is_kept_unless_observations_are_large_or_steps_many(steps, size, level):
    plan = plan_of(phases=[{"task": "a", "steps": steps}])
    worlds = dict.fromkeys(plan.worlds, WORLD.model_copy(update={"observation_bytes": size}))
    assert resolve_recording(plan.study, worlds).level == level


def test_a_branch_counts_the_episodes_of_its_earlier_phases_on_each_task():
    phases = [{"task": "a", "episodes": 3}, {"task": "b", "episodes": 5}, {"task": "a", "episodes": 20}]
    phases += [{"task": "a", "steps": 70, "schedule": TWO_CHANGES}]
    plan = plan_of(phases=phases, controls=["frozen", "fresh", "baseline"], checkpoint_every=21)
    found = {
        (each.place.branch, each.place.role, each.place.phase, each.origin.earlier.get(each.place.task, 0))
        for each, _ in unfold(plan)
    }
    assert {(branch, phase, count) for branch, role, phase, count in found if count} == {
        ("main", 3, 3),
        ("main", 4, 23),
        ("frozen", 4, 23),
        ("baseline", 3, 3),
        ("baseline", 4, 23),
    }
    assert not any(count for _, role, _, count in found if role in ("probe", "fresh"))


def overdrawn(after_a_change=10, **keys):
    plan = plan_of(**{"probe": {"episodes": 4}} | keys)
    supplies = {v.label: {"learn": after_a_change if v.events else 10, "probe": 4} for v in variants(plan.study)}
    worlds = {label: WORLD.model_copy(update={"supply": supply}) for label, supply in supplies.items()}
    return list(check_supply(plan.study, worlds))


def test_a_study_may_ask_for_all_the_episodes_that_a_world_has():
    assert not overdrawn(phases=[{"task": "a", "episodes": 4}, {"task": "b", "steps": 70}, {"task": "a", "steps": 42}])
    assert not overdrawn(20, phases=[{"task": "a", "episodes": 20, "schedule": {"more": change(70, x=1)}}])


@pytest.mark.parametrize(
    ("keys", "where", "words"),
    [
        ({"phases": [{"task": "a", "steps": 71}]}, ("phases", 0, "steps"), "has 10 episodes to learn from, each"),
        (
            {"phases": [{"cycles": 2, "phases": [{"task": "a", "episodes": 6}]}]},
            ("phases", 0, "phases", 0, "episodes"),
            "needs 12, with the 6 of earlier phases",
        ),
        ({"agents": {"x": {"builtin": "random", "envs": 4}}}, ("phases", 0, "steps"), "needs 12 (4 at a time"),
        (
            {"after_a_change": 9, "phases": [{"task": "a", "steps": 70, "schedule": {"less": change(7, x=1)}}]},
            ("phases", 0, "steps"),
            'has 9 episodes to learn from after "less"',
        ),
        ({"probe": {"episodes": 5}}, ("tasks", "a"), "has 4 episodes for probes, and probe.episodes asks for 5"),
    ],
)
def test_a_study_that_asks_for_more_is_refused(keys, where, words):
    found_at, cause = overdrawn(**keys)[0]
    assert found_at == where
    assert words in cause
