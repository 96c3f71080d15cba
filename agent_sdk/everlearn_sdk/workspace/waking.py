"""One episode of a workspace agent: its command, its server, and why it ended."""

import contextlib
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from everlearn_sdk import folders
from everlearn_sdk.agent import STOP, Agent, TemporaryError
from everlearn_sdk.loopback import Reply
from everlearn_sdk.metering import Paused
from everlearn_sdk.workspace import environment, posts
from everlearn_sdk.workspace.api import Inbox, Request, View
from everlearn_sdk.workspace.command import Command, describe_exit
from everlearn_sdk.workspace.errors import CommandError
from everlearn_sdk.workspace.memory import MemoryWatch

REASONS = ("over", "exited", "crashed", "wall_time", "silent")
_POSTS = ("/note", "/report", "/unavailable", "/fail")
_SHARE_OF_CALL = 0.9
_SHARE_FOR_GRACE = 0.5  # the same call may go on to the next episode's first action
_SHARE_WARNED = 0.1
_QUOTED_OUTPUT = 250


@dataclass(frozen=True)
class Settings:
    command: tuple[str, ...]
    prompt: str
    env: Mapping[str, str]
    inherit: tuple[str, ...]
    wall_seconds: float
    grace_seconds: float
    warning_seconds: float
    memory_files: tuple[str, ...]


class Waking:
    """Starts the command. Requests are answered only inside `act` and `finish`, on the agent's own thread."""

    def __init__(self, agent: Agent, settings: Settings, manual: str, number: int) -> None:
        self._agent, self._settings = agent, settings
        self.view = View(agent.episode, manual, settings.warning_seconds)
        self._memory = MemoryWatch(agent.state_dir, settings.memory_files)
        self._secrets = environment.secret_values(settings.inherit)
        self._reason: tuple[str, str] | None = None
        self._was_heard, self._figures = False, set[str]()
        self._act_by = math.inf
        self._transcribe_memory()
        with contextlib.ExitStack() as stack:
            scratch = Path(tempfile.mkdtemp(prefix="everlearn-command-"))
            stack.callback(folders.discard, scratch)
            self._inbox = Inbox(_POSTS)
            stack.enter_context(self._inbox.opened())
            variables = environment.variables(settings.command, settings.env, settings.inherit, scratch) | {
                "EVERLEARN_WORLD_URL": self._inbox.url,
                "EVERLEARN_PROMPT": settings.prompt,
                "EVERLEARN_SEED": str(agent.episode.seed),
                "EVERLEARN_AGENT_SEED": str(agent.spec.seed),
                "EVERLEARN_EPISODE": str(number),
            }
            words = environment.fill(settings.command, settings.prompt, self._inbox.url)
            self._command = Command(words, agent.state_dir, variables, scratch, self._inbox.wake)
            stack.callback(self._command.end)
            self._cleanup = stack.pop_all()
        self._ends_at = time.monotonic() + settings.wall_seconds
        self._warns_at = self._ends_at - min(settings.warning_seconds, _SHARE_WARNED * settings.wall_seconds)

    def act(self, observation: Any) -> Any:
        now, patience = time.monotonic(), _SHARE_OF_CALL * self._agent.seconds_left
        self._act_by, self.view.hurried = now + patience, now >= self._warns_at
        self.view.show(observation, self._agent.info)
        if self._serve(min(self._ends_at, self._act_by)):
            return self.view.action
        if (status := self._command.status) is not None:
            self._reason = ("crashed" if status else "exited", describe_exit(status))
        elif self._ends_at <= self._act_by:
            self._reason = ("wall_time", f"reached its limit of {self._settings.wall_seconds:g} s in wall_seconds")
        else:
            self._reason = ("silent", f"sent no action for {patience:.3g} s, near limits.call_seconds")
        self._check_status()
        refusal = self._inbox.refusal
        if not self.view.step and (status or refusal or not self._was_heard):
            before = "before its first action" if self._was_heard else "before any request to EVERLEARN_WORLD_URL"
            if refusal:
                before = f"before its first action, and a request was refused: {_one_line(self._masked(refusal))}"
            raise CommandError(f"the command {self._reason[1]} {before}{self._last_words()}")
        if self._reason[0] != "exited":
            self._last_words()
            print(f"the command {self._reason[1]}, so the episode ends at step {self.view.step}", file=sys.stderr)
        return STOP

    def finish(self, observation: Any) -> None:
        """Give the command its grace period, and record how it went."""
        self._act_by = math.inf
        self.view.show(observation, self._agent.info, over=True)
        grace = min(self._settings.grace_seconds, _SHARE_FOR_GRACE * self._agent.seconds_left)
        self._serve(time.monotonic() + grace)
        self._check_status()
        status = self._command.status
        self.close()
        after = f"was ended after a grace period of {grace:.3g} s" if status is None else describe_exit(status)
        if self._reason is None:
            code, text = "over", f"The world ended the episode, and the command {after}."
        else:
            code, why = self._reason
            text = f"The command {why}." if code in ("exited", "crashed") else f"The command {why}, and {after}."
        self._agent.transcribe("end", text, code)
        self._agent.report(**{f"ended_{each}": each == code for each in REASONS}, killed=status is None)

    def close(self) -> None:
        self.view.abandon("the agent has been stopped")
        self._cleanup.close()
        self._transcribe_changes(whole=True)

    def _serve(self, deadline: float) -> bool:
        """Answer requests until one is an action, which it returns True for, or the command exits, or time is up."""
        while (now := time.monotonic()) < deadline:
            # A request that came before the exit still counts, so the status is read first.
            has_exited = self._command.status is not None
            if request := self._inbox.take(0 if has_exited else deadline - now):
                self._was_heard, self.view.hurried = True, time.monotonic() >= self._warns_at
                self._transcribe_changes()
                if request.path in _POSTS:
                    self._take_post(request)
                elif request.path == "/input" and self._has_secret(request.body):
                    request.refuse("the action holds a secret, and actions are stored; leave it out")
                elif self.view.answer(request):
                    return True
            elif has_exited:
                break
        return False

    def _take_post(self, request: Request) -> None:
        try:
            if request.path == "/note":
                kind, text = posts.read_note(request.body)
                self._transcribe(kind, text)
            elif request.path == "/report":
                self._agent.report(**posts.read_figures(request.body, self._figures))
            else:
                cause = self._masked(posts.read_cause(request.body))
                raise TemporaryError(cause) if request.path == "/unavailable" else CommandError(cause)
        except ValueError as error:
            request.refuse(str(error))
        except Paused:
            request.refuse("the study has reached its cap of tokens", HTTPStatus.PAYMENT_REQUIRED)
            raise
        except BaseException:
            request.replies.put(Reply.json({}))
            raise
        else:
            left = self._act_by - time.monotonic()
            request.replies.put(Reply.json({"seconds_to_act": round(left, 3) if math.isfinite(left) else None}))

    def _check_status(self) -> None:
        if self._command.status == os.EX_TEMPFAIL:
            raise TemporaryError(f"the command {describe_exit(os.EX_TEMPFAIL)}, to be tried again{self._last_words()}")

    def _last_words(self) -> str:
        """For an error. More of them go to the agent's log."""
        self._transcribe_changes(whole=self._command.status is not None)
        if not (tail := self._masked(self._command.tail).strip()):
            return ""
        print(tail, file=sys.stderr)
        return "; it last printed: " + _one_line(tail)[-_QUOTED_OUTPUT:]

    def _transcribe_changes(self, whole: bool = False) -> None:
        if text := self._command.take_output(whole):
            self._transcribe("output", text)
        self._transcribe_memory()

    def _transcribe_memory(self) -> None:
        for kind, text, name in self._memory.changes():
            self._transcribe(kind, text, os.fsencode(name).decode(errors="replace"))

    def _transcribe(self, kind: str, text: str, name: str = "") -> None:
        self._agent.transcribe(kind, self._masked(text), name)

    def _has_secret(self, body: Any) -> bool:
        """Stars would make it another action than the command meant, so it is refused and not masked."""
        text = json.dumps(body, default=str) if self._secrets else ""
        return any(json.dumps(secret)[1:-1] in text for secret in self._secrets)

    def _masked(self, text: str) -> str:
        """The runner masks too, but only whole secrets that the study lists, and texts are cut before it sees them."""
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))
