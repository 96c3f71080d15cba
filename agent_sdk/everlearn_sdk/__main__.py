"""`python -m everlearn_sdk my_agent.py:MyAgent` serves an agent."""

import argparse
import logging
import os
import sys
from pathlib import Path

from everlearn_sdk import runner_secret, sources
from everlearn_sdk.host import Host, explain
from everlearn_sdk.server import ADDRESS_VARIABLE, DEFAULT_ADDRESS, serve_host


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m everlearn_sdk", description="Serve an agent over gRPC.")
    parser.add_argument("agent", help="my_agent.py:MyAgent, or my_package.module:MyAgent")
    parser.add_argument("--address", help=f"where to listen (default: ${ADDRESS_VARIABLE}, else {DEFAULT_ADDRESS})")
    arguments = parser.parse_args()
    if "PYTHONHASHSEED" not in os.environ:
        # The order of sets must be as in an agent that the runner starts, and can only be fixed before Python does.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONHASHSEED": "0"})
    sys.argv = sys.argv[:1]  # the agent's module may read flags of its own
    runner_secret.take()  # before any of the agent's code runs
    sources.use_folder(Path.cwd())
    try:
        host = Host(*sources.load(arguments.agent))
    except Exception as error:
        parser.exit(2, f"can't load {arguments.agent}: {explain(error)[1]}\n")
    logging.basicConfig(level=logging.INFO)  # does nothing if the agent has set up logging
    try:
        serve_host(host, arguments.address)
    except OSError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
