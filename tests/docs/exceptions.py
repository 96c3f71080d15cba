"""What the tests of the manual do not run, and why. A block that is not here is run, so none can slip through.

A block is named by its page and the start of its text.
"""

COMMANDS = {
    r"^(source|pip) ": "installs or activates what the tests already run in",
    r"^make (demo|test)$": "is the test suite, in which tests/runs/test_installs.py runs the demo",
    r"^make ": "is a target with tests or a purpose of its own",
    r"python (-m )?benchmarks\b": "is a benchmark",
    r"-m tests\.released\.make": "is a step of a release, which writes into the repository",
    r"\b(helm|kubectl|docker) |--on kubernetes": "needs a cluster",
    r"^psql |^everlearn db |--team ": "is for a shared store",
    r"^export ": "names a server of the reader's",
    r"^everlearn (submit|start|fetch|secret) ": "needs the platform service, which tests/api calls",
    r"^transformers |^everlearn island judge |base_url": "needs a language model",
    r"^python -m everlearn_sdk|^everlearn (world serve|zendo play) ": "serves until it is stopped",
    r"play-short|--example search|^everlearn (search|searches|fork) |--agent detecting": "is part of a slow example",
}
"""Shell commands that are only parsed, by a pattern that finds them."""

ELSEWHERE = {
    ("README.md", "source .venv"): "tests/docs/test_guides.py",
    ("docs/protocol.md", "everlearn init js --example javascript"): "tests/runs/test_javascript.py",
    ("docs/workspace.md", "#!/bin/sh"): "tests/docs/test_blocks.py",
    ("docs/your-own-tasks.md", "everlearn init"): "tests/docs/test_own_tasks.py",
    ("docs/your-own-tasks.md", "expense,"): "tests/docs/test_own_tasks.py",
}
"""Blocks that a test of their own follows."""

AFTER_THE_GUIDE = {
    ("docs/agents.md", "import gymnasium\nfrom everlearn_sdk import load_agent"),
    ("docs/agents.md", "agents:\n  veteran"),
    ("docs/analysis.md", "import everlearn\n\nstudy"),
}
"""Python and YAML that need what commands have made, and so wait for the long tests."""

UNPLANNED = {
    ("docs/operating.md", "tasks:\n  arm"): "its world is an image",
    ("docs/platform.md", "tasks:\n  small"): "its worlds are submitted",
    ("docs/platform.md", "agents:\n  notes"): "its data is submitted",
    ("docs/remote-worlds.md", "tasks:"): "its worlds are servers of the reader's",
    ("docs/training-loops.md", "agents:"): "it needs PyTorch",
    ("docs/workspace.md", "agents:\n  assistant"): "it needs an outside assistant",
}
"""Studies that are only loaded."""

UNEXECUTED = {
    ("docs/platform.md", "from everlearn_sdk import Client"): "it needs the platform service",
    ("docs/remote-worlds.md", "from everlearn_sdk.worlds import serve"): "it serves until it is stopped",
    ("docs/remote-worlds.md", "from isaaclab"): "it needs Isaac Sim",
    ("docs/spending.md", "reply ="): "it is two lines of a method that calls a model",
}
"""Python that is only compiled, with its imports from Everlearn."""

_IMAGE, _DIAGRAM, _SAMPLE = "it needs an image builder", "it is a diagram", "it is a sample of output or of a format"
LEFT_OUT = {
    ("docs/airflow.md", "plan ─"): _DIAGRAM,
    ("docs/airflow.md", "start ─"): _DIAGRAM,
    ("docs/architecture.md", "birth -"): _DIAGRAM,
    ("docs/architecture.md", "Client ─"): _DIAGRAM,
    ("docs/install.md", "FROM registry.example.org/everlearn-agent:0.1.0\nUSER"): _IMAGE,
    ("docs/install.md", "FROM registry.example.org/everlearn-agent:0.1.0\nCOPY"): _IMAGE,
    ("docs/language-models.md", "## Earlier"): _SAMPLE,
    ("docs/platform.md", "# At any depth"): _SAMPLE,
    ("docs/play.md", "## New things"): _SAMPLE,
    ("docs/protocol.md", "Describe"): _DIAGRAM,
    ("docs/protocol.md", "Open, Describe"): _DIAGRAM,
    ("docs/spending.md", "paused"): _SAMPLE,
    ("docs/training-loops.md", "FROM"): _IMAGE,
    ("docs/workspace.md", "FROM"): _IMAGE,
    ("docs/your-own-tasks.md", "role "): _SAMPLE,
    ("docs/zendo-agents.md", "Hypothesis"): _SAMPLE,
}


def entry(block, listed):
    """The key under which a block is listed, or None."""
    return next((key for key in listed if key[0] == block.page and block.text.startswith(key[1])), None)
