"""What a step costs a cluster: a runner and an agent that meet over gRPC, and write to TimescaleDB."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import psycopg2

from benchmarks.speed import copying, ours

STEPS_A_SECOND = 1e9 / 86_400
CASES = {"32 lanes of CartPole": (32, 30_000), "One lane of CartPole": (1, 40_000)}
_SIZES = """SELECT hypertable_size('transitions'),
    hypertable_size('summaries') + pg_total_relation_size('episodes'),
    pg_current_wal_lsn() - '0/0'"""


class Cost(NamedTuple):
    """Of one step."""

    work: str
    rate: float
    """Of one pair of processes."""
    runner_seconds: float
    agent_seconds: float
    transition_bytes: float
    other_bytes: float
    log_bytes: float

    def __str__(self) -> str:
        cores = (self.runner_seconds + self.agent_seconds) * STEPS_A_SECOND
        seconds = (f"{1e6 * each:.0f} µs" for each in (self.runner_seconds, self.agent_seconds))
        sizes = (f"{each:.0f} B" for each in (self.transition_bytes, self.other_bytes, self.log_bytes))
        return f"| {' | '.join([self.work, f'{self.rate:,.0f}', *seconds, *sizes, f'{cores:.1f}'])} |"


HEADER = (
    "| Work | Steps/s | Runner's CPU | Agent's CPU | Transitions | Episodes and summaries | Write-ahead log "
    "| Cores for a billion a day |\n|---|" + "---:|" * 7
)


def costs(server: str) -> Iterator[Cost]:
    """Each is the difference between a long run and a short one, so that starting counts for nothing."""
    for label, (lanes, steps) in CASES.items():
        short, long = (_totals(server, lanes, each) for each in (steps // 20, steps))
        count, seconds, *rest = (more - less for more, less in zip(long, short, strict=True))
        yield Cost(label, count / seconds, *(each / count for each in rest))


def _totals(server: str, lanes: int, steps: int) -> tuple[float, ...]:
    with copying.new_database(server) as url, ours.over_grpc() as (agent, process):
        with contextlib.closing(psycopg2.connect(url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute("SELECT pg_current_wal_lsn() - '0/0'")
            (log_before,) = cursor.fetchone()
            timing = ours.study(lanes, steps, agent, store=url, flags=["--workers", "1"], watch=True)
            cursor.execute(_SIZES)
            transitions, others, log = cursor.fetchone()
        used = (timing.cpu_seconds, sum(process.cpu_times()[:2]))
    return timing.steps, timing.seconds, *used, transitions, others, float(log - log_before)
