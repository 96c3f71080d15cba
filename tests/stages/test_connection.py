"""Delays that are not the agent's own."""

import sys
import time

import grpc
from gymnasium import spaces

from everlearn.executors.launch import LocalAgent
from everlearn.runner.faults import Kind
from everlearn.study.file import load_study
from everlearn_sdk.connection import CallError
from everlearn_sdk.spaces import space_to_message
from everlearn_sdk.v1 import agent_pb2 as pb


def test_neither_a_slow_store_nor_a_lost_machine_is_the_agents_timeout(lab):
    server = lab.start(sys.executable, "-m", "everlearn_sdk", "agents.py:Perfect", "--address", "127.0.0.1:0")
    lab.write(agents={"a": {"address": server.stderr.readline().split()[-1]}}, limits={"call_seconds": 1})
    late, space = CallError(grpc.StatusCode.DEADLINE_EXCEEDED, "Step timed out"), space_to_message(spaces.Discrete(2))
    with LocalAgent(load_study(lab.path).study, "a", lab.folder) as agent:
        pair = pb.SpacePair(observation_space=space, action_space=space)
        instance = agent.connection.create(pb.CreateRequest(spaces=[pair], envs=1))
        snapshot = b"".join(agent.connection.snapshot(instance))

        def slowly():
            time.sleep(1.3)
            yield snapshot

        agent.connection.restore(instance, slowly())
        assert agent.blame(late).kind is Kind.AGENT
        server.kill()
        server.communicate()
        assert agent.blame(late).kind is Kind.LOST
