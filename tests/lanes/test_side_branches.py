from tests.harness import change, task

MEETING = """
import time
from pathlib import Path

from everlearn_sdk import Agent

class Meets(Agent):
    \"\"\"After the first phase, the main line, the frozen twin and a probe each wait for the other two.\"\"\"

    def __init__(self, spec):
        super().__init__(spec)
        self.steps = 0

    def act(self, observation):
        if self.steps >= 5:
            role = "main" if self.episode.learning else "twin" if self.episode.explore else "probe"
            Path(f"{role}.here").touch()
            while len(list(Path().glob("*.here"))) < 3:
                time.sleep(0.02)
        return 0

    def learn(self, transition):
        self.steps += 1
"""


def test_probes_and_controls_run_beside_the_main_line(lab):
    (lab.folder / "meeting.py").write_text(MEETING)
    phases = [{"task": "a", "steps": 5}, {"task": "a", "steps": 5, "schedule": {"moved": change(0, target=2)}}]
    settings = {"probe": {"episodes": 1}, "controls": ["frozen"], "limits": {"call_seconds": 120}}
    lab.write(agents={"meets": {"class": "meeting.py:Meets"}}, tasks={"a": task()}, phases=phases, **settings)
    run = lab.run(workers=3)
    assert run.finished
    assert set(run.episodes["role"]) == {"learn", "frozen", "probe"}
