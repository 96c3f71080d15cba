import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from everlearn.executors import pace
from everlearn_sdk import Json, Spec, TemporaryError, calls
from everlearn_sdk.workspace import CommandError, WorkspaceAgent
from tests.harness import wait_for
from tests.llm.driving import KEY, play
from tests.workspace.driving import Countdown, born

ESCAPES = """
sleep 600 & echo $! >>pids
setsid sleep 600 & echo $! >>pids
(setsid sh -c 'trap "" TERM; sleep 600 & echo $! >>pids; echo $$ >>pids; wait' &)
until [ "$(wc -l <pids)" = 4 ]; do sleep 0.01; done
"""


def living(path):
    return [pid for pid in map(int, path.read_text().split()) if psutil.pid_exists(pid)]


def test_the_command_gets_only_what_the_study_names(monkeypatch):
    for name, value in {"OTHER": "x", "NAMED": "y", "MY_KEY": KEY, "EVERLEARN_AGENT_GRANTS": "MY_KEY"}.items():
        monkeypatch.setenv(name, value)
    agent = born("env; echo $MY_KEY >kept; touch ~/cache; act", env={"GIVEN": 3}, inherit=["NAMED"], prompt="Go.")
    play(agent, Countdown(1), seed=9)
    seen = dict(line.split("=", 1) for line in agent.said("output").splitlines())
    assert not seen.keys() & {"OTHER", "EVERLEARN_AGENT_GRANTS", "PYTHONPATH"}
    assert [seen[name] for name in ("GIVEN", "NAMED", "MY_KEY")] == ["3", "y", "[secret]"]
    assert [seen[f"EVERLEARN_{name}"] for name in ("SEED", "AGENT_SEED", "EPISODE", "PROMPT")] == ["9", "5", "1", "Go."]
    assert not os.path.lexists(seen["HOME"])
    assert (agent.state_dir / "kept").read_text() == "*" * len(KEY) + "\n"
    assert KEY.encode() not in agent.snapshot()


@pytest.mark.parametrize("secret", [KEY, 'pässword "with" a \\'])
def test_an_action_that_holds_a_secret_is_refused(monkeypatch, secret):
    monkeypatch.setenv("MY_KEY", secret)
    monkeypatch.setenv("EVERLEARN_AGENT_GRANTS", "MY_KEY")
    leak = json.dumps({"say": [f"my key is {secret}"]})
    agent = born('post input "$LEAK"; post input 7', env={"LEAK": leak})
    play(agent, Countdown(1))
    refusal, answer = agent.said("output").split("400\n")
    assert "the action holds a secret" in refusal
    assert '"heard":7' in answer


def test_a_prompt_is_one_word_and_python_imports_what_the_agent_can(tmp_path, monkeypatch):
    program = "import sys, urllib.request as r; print(sys.argv[1]); r.urlopen(sys.argv[2] + '/input', b'7')"
    (tmp_path / "own.py").write_text(program)
    monkeypatch.syspath_prepend(tmp_path)
    agent = born(command=["{python}", "-m", "own", "{prompt}", "{url}"], prompt='$(id) "a" {url}')
    assert play(agent, Countdown(1)) == [7]
    assert agent.said("output") == '$(id) "a" {url}\n'


@pytest.mark.parametrize(
    ("script", "params", "steps", "reason", "words"),
    [
        ("while act; do :; done", {}, 3, "over", "exited with status 0"),
        ("act; act; act; sleep 600", {"grace_seconds": 0}, 3, "over", "ended after a grace period"),
        ("act", {}, 1, "exited", "status 0"),
        ("get observe", {}, 0, "exited", "status 0"),
        ("act; exit 3", {}, 1, "crashed", "status 3"),
        ("act; kill 0", {}, 1, "crashed", "signal 15"),
        ("act; kill -9 $PPID; sleep 600", {}, 1, "crashed", "signal 9"),
    ],
)
def test_the_reason_for_an_end_is_recorded(script, params, steps, reason, words):
    agent = born(script, **params)
    assert len(play(agent, Countdown())) == steps
    assert agent.ending[0] == reason
    assert words in agent.ending[1]
    assert [name for name, value in agent.figures[-1].items() if value and name != "killed"] == [f"ended_{reason}"]


@pytest.mark.parametrize("reason", ["wall_time", "silent"])
def test_at_a_limit_in_time_the_agent_stops_and_the_command_may_still_write(reason, monkeypatch):
    agent = born("""act; until get observe | grep -q '"over":true'; do sleep 0.01; done; echo late >note""")
    agent.act({})
    if reason == "silent":
        monkeypatch.setattr(calls.current, "deadline", time.monotonic() + 0.05)
    else:
        agent._waking._ends_at = time.monotonic() + 0.05
    assert agent.act({}).name == "STOP"
    monkeypatch.undo()
    agent.end_episode({}, False, True)
    assert agent.ending[0] == reason
    assert (agent.state_dir / "note").read_text() == "late\n"


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"command": ["no-such-program"]}, 'can\'t run "no-such-program".*on PATH'),
        ({"command": ["sh play.sh"]}, "each word as an item"),
        ({"command": ["./SOUL.md"]}, "make it executable"),
        ({"script": "get observe; echo no model >&2; exit 2"}, "status 2 before its first action.*no model"),
        ({"script": "get observe; act '{type: Jump}'; true"}, "status 0 before its first action.*refused.*not JSON"),
        ({"script": "post step 0"}, 'status 0 before its first action.*nothing at "/step"'),
        ({"script": "echo Please log in"}, "status 0 before any request.*Please log in"),
        ({"script": "sleep 600", "wall_seconds": 0.05}, "wall_seconds before any request"),
        ({"script": """act; post fail '{"cause": "wrong key"}'"""}, "wrong key"),
    ],
)
def test_a_command_that_cannot_play_is_an_error_and_no_score(params, cause):
    with pytest.raises(CommandError, match=cause):
        play(born(**params), Countdown())


@pytest.mark.parametrize("script", ["""act; post unavailable '{"cause": "is down"}'""", "echo is down; exit 75"])
def test_a_command_can_ask_to_be_tried_later(script):
    with pytest.raises(TemporaryError, match="is down"):
        play(born(script), Countdown())


@pytest.mark.parametrize("last", ["exit", "act; sleep 600"])
def test_no_child_outlives_the_episode(last):
    agent = born(f"{ESCAPES}act; {last}", grace_seconds=0)
    play(agent, Countdown(2))
    assert len((agent.state_dir / "pids").read_text().split()) == 4
    assert not living(agent.state_dir / "pids")


def test_no_child_outlives_an_agent_that_is_killed(lab):
    program = f"""
import sys, time
from everlearn_sdk import Json, Spec
from everlearn_sdk.workspace import WorkspaceAgent
agent = WorkspaceAgent(Spec(0, Json(), Json()), ["sh", "-c", {ESCAPES + "curl $EVERLEARN_WORLD_URL/input -d 0"!r}])
agent.act(0)
print(agent.state_dir / "pids", flush=True)
time.sleep(600)
"""
    process = lab.start(sys.executable, "-c", program, process_group=0, env={"TMPDIR": str(lab.folder)})
    pids = lab.folder / process.stdout.readline().strip()
    assert len(living(pids)) == 4
    os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: not living(pids) and not list(lab.folder.glob("everlearn-command-*")), 60)


def test_the_command_is_watched_with_its_agent_for_whether_it_waits(lab):
    leader = lab.start("sleep", "600", process_group=0)
    member = lab.start(
        "sh", "-c", "exec 3<&0; setsid cat <&3 & echo $!; wait", process_group=leader.pid, stdin=subprocess.PIPE
    )
    assert int(member.stdout.readline()) in {each.pid for each in pace._members(leader.pid)}


def test_output_and_memory_are_transcribed_as_they_change():
    script = """
    echo one; echo '{}' >>EPISODIC_MEMORY.jsonl; act
    echo new >SOUL.md; printf '\\377\\376a\\0\\r\\0\\n\\0' >mine.md; echo 1 >>EPISODIC_MEMORY.jsonl; act
    rm mine.md; post note '{"text": "hm"}' >/dev/null; printf two
    """
    agent = born(script)
    play(agent, Countdown(2))
    assert [name for _, name, _ in agent.entries[:3]] == ["EPISODIC_MEMORY.jsonl", "SEMANTIC_MEMORY.md", "SOUL.md"]
    assert agent.entries[3:-1] == [
        ("output", "", "one\n"),
        ("memory", "EPISODIC_MEMORY.jsonl", "{}\n"),
        ("memory+", "EPISODIC_MEMORY.jsonl", "1\n"),
        ("memory", "SOUL.md", "new\n"),
        ("memory", "mine.md", "a\n"),
        ("memory", "mine.md", ""),
        ("thought", "", "hm"),
        ("output", "", "two"),
    ]


def test_a_flood_of_output_is_cut():
    agent = born("yes | head -c 5000000; act")
    play(agent, Countdown(1))
    assert len(agent.said("output")) < 500_000
    assert "characters are left out" in agent.said("output")


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"command": "sh play.sh"}, "list of words"),
        ({"command": ["a", {"prompt": None}]}, "put it in quotes"),
        ({"env": {"MY_TOKEN": KEY}}, "under the agent's secrets"),
        ({"inherit": ["OPENAI_API_KEY"]}, "under the agent's secrets"),
        ({"inherit": ["EVERLEARN_RUNNER_SECRET"]}, "the platform's"),
        ({"wall_seconds": 0}, "wall_seconds must be"),
        ({"starting_files": {"../a": ""}}, "no file inside"),
        ({"starting_files": "."}, "a folder of their own"),
    ],
)
def test_bad_params_are_named(params, cause, monkeypatch):
    monkeypatch.setenv("EVERLEARN_AGENT_GRANTS", "")
    with pytest.raises(ValueError, match=cause) as caught:
        born(**params)
    assert KEY not in json.dumps(caught.value.args)


def test_more_than_one_lane_is_refused():
    with pytest.raises(ValueError, match="envs: 2"):
        WorkspaceAgent(Spec(0, Json(), Json(), envs=2), ["true"])
