"""Decides which stages get Jobs, and which give theirs up, when teams' caps or the site's room don't allow for all.

An agent is placed before its world, so that one which waits, as for a GPU, takes no room meanwhile.
"""

import enum
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from everlearn.installation.config import Config
from everlearn_db.evaluations import Stage

NO_ROOM = "waiting for room"
_REST_SECONDS = 60


class Standing(enum.Enum):
    WAITING = enum.auto()
    """It has no launch."""
    STARTING = enum.auto()
    AGENT_STUCK = enum.auto()
    """Its first agent has no room, and its world is not asked for yet."""
    WORLD_STUCK = enum.auto()
    PLACED = enum.auto()


class Claim(NamedTuple):
    team: str
    stage: Stage
    standing: Standing

    @property
    def kin(self) -> tuple[int, str | None]:
        """Stages of the same kin need the same room."""
        return self.stage.evaluation_id, self.stage.agent


@dataclass
class Verdict:
    withdrawn: list[Stage] = field(default_factory=list)
    admitted: list[Stage] = field(default_factory=list)
    kept_waiting: list[tuple[Stage, str]] = field(default_factory=list)
    """With the reason."""


class Room:
    def __init__(self, config: Config, clock: Callable[[], float] = time.monotonic) -> None:
        self._config, self._clock = config, clock
        self._first: tuple[str | None, float] = (None, 0.0)
        """The launch that the others give way to, and since when."""
        self._resting: dict[int, float] = {}
        """Stages that have had their chance, and until when the others come first."""

    def share_out(self, claims: Sequence[Claim]) -> Verdict:
        """`claims` are all the active stages, the oldest first."""
        now, verdict = self._clock(), Verdict()
        self._resting = {stage: until for stage, until in self._resting.items() if until > now}
        pairs = [claim for claim in claims if claim.stage.agent]
        if first := next((claim for claim in pairs if claim.standing is Standing.WORLD_STUCK), None):
            # Agents that wait for their worlds could fill the site, so all give way to one.
            unplaced = (claim for claim in pairs if claim.standing not in (Standing.WAITING, Standing.PLACED))
            verdict.withdrawn = [claim.stage for claim in unplaced if claim is not first]
            if self._first[0] != first.stage.launch:
                self._first = first.stage.launch, now
            if now - self._first[1] > self._config.start_seconds:
                verdict.withdrawn.append(first.stage)
                self._resting[first.stage.id] = now + _REST_SECONDS
            verdict.kept_waiting = [(claim.stage, NO_ROOM) for claim in claims if claim.standing is Standing.WAITING]
        else:
            self._admit(claims, verdict)
        return verdict

    def _admit(self, claims: Sequence[Claim], verdict: Verdict) -> None:
        launched = Counter(claim.team for claim in claims if claim.standing is not Standing.WAITING)
        stuck = [claim for claim in claims if claim.standing is Standing.AGENT_STUCK]
        hopeless, oldest = {claim.kin for claim in stuck}, {claim.team: claim for claim in reversed(stuck)}
        # A team's oldest keeps its place in the site's queue. The others yield theirs to a stage that might run.
        spare = [claim for claim in stuck if oldest[claim.team] is not claim]
        for claim in (claim for claim in claims if claim.standing is Standing.WAITING):
            cap = self._config.parallelism_of(claim.team)
            if claim.kin in hopeless or claim.stage.id in self._resting:
                verdict.kept_waiting.append((claim.stage, NO_ROOM))
            elif launched[claim.team] < cap:
                launched[claim.team] += 1
                verdict.admitted.append(claim.stage)
            else:
                verdict.kept_waiting.append((claim.stage, f"waiting for its turn: the team may run {cap} at once"))
                if other := next((each for each in reversed(spare) if each.team == claim.team), None):
                    spare.remove(other)
                    verdict.withdrawn.append(other.stage)
                    self._resting[other.stage.id] = self._clock() + _REST_SECONDS
