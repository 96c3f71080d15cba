"""A study that names an agent or a world wrongly is refused, with its line, before anything runs."""

import pytest

from everlearn.study.errors import StudyError

GOOD = """repeats: 1
agents:
  one: {builtin: random}
tasks:
  a: {world: CartPole-v1}
phases:
  - task: a
    steps: 100
    schedule:
      heavy:
        start_at_step: 50
        changes:
          - {type: set, attributes: {gravity: 20}}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("builtin: random", "builtin: dqm", '3: unknown builtin "dqm"; did you mean "dqn"?'),
        ("builtin: random", "class: agent.py:Perfect", '3: unknown file "agent.py"; did you mean "agents.py"?'),
        ("builtin: random", "class: agents.py:Perfekt", '3: agent "one" didn\'t start: .*did you mean .Perfect.'),
        ("builtin: random", "class: agents.py:Slow", '3: agent "one" needs the parameter "misses"'),
        ("builtin: random", "class: worlds.py:Guess", "3: .*not a subclass of everlearn_sdk.Agent"),
        ("builtin: random", "class: agents.py:Fixed, params: {acton: 1}", '3: unknown parameter "acton"; did you mean'),
        ("builtin: random", "command: [no-such-program]", "3: .*can't run no-such-program"),
        ("builtin: random", "image: a/b", "3: an agent given as image needs a cluster"),
        ("builtin: random", "builtin: random, secrets: [LAB_UNSET]", '3: the environment variable "LAB_UNSET"'),
        ("builtin: random", "builtin: random, resources: {gpu: 99}", '3: agent "one" asks for 99 GPU'),
        ("CartPole-v1", "Cartpole-v1", '5: unknown world "Cartpole-v1"; did you mean "CartPole-v1"?'),
        ("CartPole-v1", "wrlds:Guess-v0", '5: can\'t import "wrlds"'),
        ("CartPole-v1", "LunarLander-v3", '5: can.t load "LunarLander-v3": .*Box2D'),
        ("CartPole-v1", "Pendulum-v1", '5: task "a": .* no registered reward threshold'),
        ("CartPole-v1", "CartPole-v1, score: {min: 5, max: 5}", r"5: .* max \(5\) must be above its min"),
        ("CartPole-v1", "'worlds:Guess-v0', score: {info: sucess}", '5: .*did you mean "success"?'),
        ("CartPole-v1", "CartPole-v1, params: {rendermode: x}", '5: unknown parameter "rendermode"; did you mean'),
        ("CartPole-v1", "CartPole-v1, wrappers: [TimeLimt]", '5: unknown wrapper "TimeLimt"; did you mean'),
        ("gravity: 20", "gravty: 20", '13: unknown attribute "gravty"; did you mean "gravity"?'),
        ("gravity: 20", "gravity: strong", '13: can\'t set the attribute "gravity": it is 9.8'),
    ],
)
def test_what_a_study_names_is_checked_before_anything_runs(lab, old, new, message):
    lab.path.write_text(GOOD.replace(old, new) if "gravity" in old else GOOD.replace(old, new).split("    schedule")[0])
    with pytest.raises(StudyError, match=f"study.yaml:{message}"):
        lab.run()
    assert lab.count("studies") == 0
