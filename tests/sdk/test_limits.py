"""What an agent that is not written on the SDK could send in excess."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from everlearn_sdk.connection import CallError, GrpcConnection
from everlearn_sdk.v1 import agent_pb2 as pb
from everlearn_sdk.v1 import agent_pb2_grpc

MUCH = "x" * 100_000


class Wordy(agent_pb2_grpc.AgentServiceServicer):
    def Describe(self, request, context):
        return pb.DescribeResponse(version=MUCH)

    def Create(self, request, context):
        context.abort(grpc.StatusCode.UNKNOWN, MUCH[:7000])

    def Snapshot(self, request, context):
        yield from itertools.repeat(pb.SnapshotResponse())

    def Step(self, requests, context):
        for _ in requests:
            reports = [{"instance": "wordy", "figures": {MUCH[:40_000] + end: 1}} for end in "ab"]
            yield pb.StepResponse(reports=[*reports, {"instance": "brief", "figures": {"loss": 1}}])


def test_all_that_an_agent_sends_has_a_limit():
    server = grpc.server(ThreadPoolExecutor(2))
    agent_pb2_grpc.add_AgentServiceServicer_to_server(Wordy(), server)
    connection = GrpcConnection(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", 30)
    server.start()
    try:
        with pytest.raises(CallError, match="answer to Describe is over the limit of 64 kB"):
            connection.describe()
        with pytest.raises(CallError, match=r"^x{1999}…$"):
            connection.create(pb.CreateRequest())
        with pytest.raises(CallError, match="empty chunks"):
            list(connection.snapshot("wordy"))
        response = connection.step(pb.StepRequest())
        assert [dict(report.figures) for report in response.reports] == [{}, {}, {"loss": 1}]
        assert [fault.instance for fault in response.faults] == ["wordy"]
    finally:
        connection.close()
        server.stop(None)
