import json
import shutil

import pytest
import yaml

from everlearn.agents.coder import shell as tool
from everlearn.agents.coder.context import Context
from everlearn.study.file import load_study
from everlearn.study.model import AgentSpec
from everlearn.study.sources import files_digest
from everlearn_sdk.llm import ContextError, estimate_tokens
from tests.harness import ROOT
from tests.llm.driving import KEY, in_turn
from tests.llm.endpoint import Endpoint
from tests.workspace.driving import shell, stored_transcripts

EXAMPLES = ROOT / "examples/workspace"
POLE = {"a": {"world": "CartPole-v1", "params": {"max_episode_steps": 2}, "score": {"min": 0, "max": 2}}}
ONCE = [{"task": "a", "episodes": 1}]


def said(entries, kind):
    return "".join(entry.text for entry in entries if entry.kind == kind)


def calling(command, thought=""):
    function = {"name": "shell", "arguments": json.dumps({"command": command})}
    return {"content": thought, "tool_calls": [{"id": "1", "type": "function", "function": function}]}


def test_a_script_with_only_curl_plays_the_island_and_keeps_its_notes_through_snapshots(lab):
    shutil.copytree(EXAMPLES / "walker", lab.folder / "walker")
    (lab.folder / "bin").mkdir()
    (lab.folder / "bin/curl").symlink_to(shutil.which("curl"))
    study = yaml.safe_load((EXAMPLES / "curl.yaml").read_text()) | {"name": "study"}
    study["agents"]["walker"]["params"]["env"] = {"PATH": str(lab.folder / "bin")}
    run = lab.write(**study).run()
    assert run.finished
    assert run.episodes.steps.tolist() == [5, 5, 5]
    assert len(lab.sql("SELECT DISTINCT attempt_id FROM transcripts")) == 3  # each began with a restore
    episodes = stored_transcripts(lab)
    assert [said(each, "output") for each in episodes] == [f"I remember {n} places.\n" for n in range(3)]
    assert "I jumped at x = -8." in said(episodes[2], "memory")
    assert (5, "memory+", "SEMANTIC_MEMORY.md", "- [verified] I jumped at x = -12.\n") in episodes[2]


def test_a_command_that_crashes_after_an_edit_is_named_beside_what_the_branch_lost(lab):
    agents = {"a": {"builtin": "workspace", "params": {"command": shell("act; test -e SOUL.md && act")}}}
    assert lab.write(agents=agents, tasks=POLE, phases=ONCE, controls=[], probe={"episodes": 1}).run().finished
    (lab.folder / "fork.yaml").write_text("branches: {lost: {edit: {erase_files: [SOUL.md]}}}")
    forked = json.loads(lab.cli("fork", "study", "--after-phase", "1", "fork.yaml", "--json").stdout)
    words = "its command crashed in 1 of its 3 episodes, which count as they stood then"
    assert forked["forks"][0]["agents"]["a"]["cautions"] == [{"branch": "lost", "text": words}]
    assert json.loads(lab.cli("results", "study/lost", "--json").stdout)["agents"]["a"]["cautions"][0] == words


def test_any_starting_file_counts_as_the_agents_source(tmp_path):
    (tmp_path / "start").mkdir()
    digests, spec = set(), AgentSpec(builtin="workspace", params={"starting_files": "start"})
    for text in "ab":
        (tmp_path / "start/.hidden").write_text(text)
        digests.add(files_digest(tmp_path, (), spec.starting_folder))
    assert len(digests) == 2


def test_the_coder_plays_by_its_shell_and_its_tokens_are_counted(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    moves = 'echo "key=$OPENAI_API_KEY"; for n in 0 1; do curl -s $EVERLEARN_WORLD_URL/input -d $n >/dev/null; done'
    model = in_turn(calling(moves, "Let me push."), calling("echo pushed >>SEMANTIC_MEMORY.md"), "Done.")
    with Endpoint(model, key=KEY) as endpoint:
        coder = {"builtin": "coder", "params": {"model": "m", "base_url": endpoint.url}, "secrets": ["OPENAI_API_KEY"]}
        run = lab.write(agents={"coder": coder}, tasks=POLE, phases=ONCE).run()
    assert run.episodes.steps.tolist() == [2]
    assert run.means("coder", "cost_tokens") == [endpoint.tokens]
    assert "episode is over" in endpoint.requests[1]["messages"][-1]["content"]
    (entries,) = stored_transcripts(lab)
    assert [(each.step, each.kind, each.text) for each in entries if each.kind != "memory"][:3] == [
        (0, "thought", "Let me push."),
        (0, "command", moves),
        (2, "output", "key=\n"),
    ]
    assert said(entries, "memory+") == "pushed\n"


def test_the_cap_ends_a_command_that_reports_tokens(lab):
    script = f"""while :; do echo >>{lab.folder}/asked; post report '{{"tokens": 40}}' | grep -q 200 || exit; done"""
    agents = {"a": {"builtin": "workspace", "params": {"command": shell(script)}}}
    run = lab.write(agents=agents, tasks=POLE, phases=ONCE, limits={"tokens": 100}).run()
    assert [lifetime.status for lifetime in run.lifetimes("a")] == ["interrupted"]
    assert "cap" in run.notes + run.lifetimes("a")[0].cause
    assert (lab.folder / "asked").read_text() == "\n" * 3


@pytest.mark.long
def test_check_passes_a_command_that_plays_and_names_one_that_cannot(lab):
    agents = {
        name: {"builtin": "workspace", "params": {"command": shell(script)}}
        for name, script in {"good": "act; act", "bad": "echo no model; exit 3"}.items()
    }
    lab.write(agents={"good": agents["good"]}, tasks=POLE, phases=ONCE).cli("check", "study.yaml")
    checked = lab.write(agents=agents, tasks=POLE, phases=ONCE).cli("check", "study.yaml", status=1)
    assert "no model" in checked.stdout + checked.stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"model": lambda _: "I have no tools."}, "failed", "never called the shell tool"),
        ({"key": KEY}, "failed", "401"),
        ({"faults": lambda _: 503}, "interrupted", "503"),
    ],
)
def test_a_model_that_cannot_play_gives_no_score(lab, options, status, cause):
    with Endpoint(**options) as endpoint:
        coder = {"builtin": "coder", "params": {"model": "m", "base_url": endpoint.url, "retry_seconds": 0}}
        run = lab.write(agents={"a": coder}, tasks=POLE, phases=ONCE, limits={"wait_seconds": 0}).run()
    (lifetime,) = run.lifetimes("a")
    assert (lifetime.status, cause in lifetime.cause, len(run.episodes)) == (status, True, 0)


def test_the_coders_context_drops_whole_turns_and_then_cuts_the_last():
    context = Context("System.", "Go.", 300)
    for size in [*[40] * 20, 5000]:
        context.add([calling("ls") | {"role": "assistant"}, {"role": "tool", "content": "1" * size}])
        messages = context.messages()
        assert estimate_tokens(messages) <= 300
        assert [each["role"] for each in messages[2:]] == ["assistant", "tool"] * (len(messages) // 2 - 1)
    assert "no longer fit" in messages[1]["content"]
    assert "left out" in messages[-1]["content"]
    context.room = 50
    with pytest.raises(ContextError, match="raise context_tokens"):
        context.messages()


def test_the_coders_shell_tells_how_a_command_ended():
    assert tool.run("echo a; exit 4", {}, 60) == "a\n\n[exit status 4]"
    assert tool.run("sleep 600", {}, 0.05) == "\n[ended after 0.05 s]"
    assert "can't take" in tool.run("a\0", {}, 60)


@pytest.mark.parametrize("name", ["assistant", "coder"])
def test_the_other_examples_are_studies(name):
    assert load_study(EXAMPLES / f"{name}.yaml").study.name == name
