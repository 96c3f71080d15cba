"""The world over HTTP. Requests queue up for one thread, so each is answered from the state that the last one left."""

import contextlib
import json
import queue
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everlearn_sdk.agent import Episode
from everlearn_sdk.codecs import OutsideSpaceError, codec_for
from everlearn_sdk.llm.messages import image_part
from everlearn_sdk.llm.observations import split_images
from everlearn_sdk.loopback import LoopbackServer, Reply, RequestError
from everlearn_sdk.wording import quote

MOST_BODY_BYTES = 64_000
WARNING_SECONDS = 300.0
_GETS = ("/observe", "/api.md")
_ENDS_SOON = "The episode ends soon. Write down now what you want to remember."
_OVER = "The episode is over. Write down what you want to remember, and then exit."


@dataclass(slots=True)
class Request:
    path: str
    body: Any = None
    replies: queue.SimpleQueue[Reply] = field(default_factory=queue.SimpleQueue)

    def refuse(self, cause: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        self.replies.put(Reply.json({"error": cause}, status))


class Inbox:
    """The server, with `POST /input` and the other paths in `posts`."""

    def __init__(self, posts: Sequence[str], port: int = 0) -> None:
        self._posts, self._closed = ("/input", *posts), False
        self._requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._server = LoopbackServer(port, self._get, self._post, MOST_BODY_BYTES, any_type=True)
        self.url = self._server.url.rstrip("/")

    @property
    def refusal(self) -> str | None:
        """Why the last request that got an error did."""
        return json.loads(reply.body)["error"] if (reply := self._server.refusal) else None

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        try:
            with self._server.in_background():
                yield
        finally:
            self._closed = True
            self._turn_away()

    def take(self, seconds: float) -> Request | None:
        """The next request, or None after `seconds` or a call of `wake`."""
        try:
            return self._requests.get(timeout=min(max(seconds, 0), 3600))
        except queue.Empty:
            return None

    def wake(self) -> None:
        self._requests.put(None)

    def _get(self, path: str) -> Reply:
        return self._ask(Request(path), _GETS)

    def _post(self, path: str, body: Any) -> Reply:
        return self._ask(Request(path, body), self._posts)

    def _ask(self, request: Request, paths: Sequence[str]) -> Reply:
        if request.path not in paths:
            offers = ", ".join([*(f"GET {path}" for path in _GETS), *(f"POST {path}" for path in self._posts)])
            if request.path in (*_GETS, *self._posts):
                cause = f"{request.path} takes {'GET' if request.path in _GETS else 'POST'}"
                raise RequestError(cause, HTTPStatus.METHOD_NOT_ALLOWED)
            raise RequestError(f"there is nothing at {quote(request.path)}; use {offers}", HTTPStatus.NOT_FOUND)
        self._requests.put(request)
        if self._closed:
            self._turn_away()
        return request.replies.get()

    def _turn_away(self) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                if request := self._requests.get_nowait():
                    request.refuse(_OVER, HTTPStatus.GONE)


class View:
    """One episode as the API shows it."""

    def __init__(self, episode: Episode, manual: str, warning_seconds: float = WARNING_SECONDS) -> None:
        self._episode, self._manual, self._warning_seconds = episode, manual, warning_seconds
        self._actions = codec_for(episode.action_space)
        self._observation: Any = None
        self._info: Mapping[str, Any] = {}
        self._acting: Request | None = None
        self.action: Any = None
        self.step, self.over, self.hurried = 0, False, False
        self.reward: float | None = None

    def show(self, observation: Any, info: Mapping[str, Any], over: bool = False) -> None:
        """Take the world's new state, and answer the input that led to it."""
        self._observation, self._info, self.over = observation, info, over
        if self._acting:
            self._acting.replies.put(self.reply())
            self._acting = None

    def answer(self, request: Request) -> bool:
        """Returns whether it is an input to be played. Then `action` is set, and `show` answers it."""
        if request.path == "/observe":
            request.replies.put(self.reply())
        elif request.path == "/api.md":
            request.replies.put(Reply(self._manual.encode(errors="replace"), "text/markdown; charset=utf-8"))
        elif self.over:
            request.replies.put(Reply.json({"error": _OVER, "episode": self._state()}, HTTPStatus.GONE))
        elif request.body is LoopbackServer.NO_BODY:
            request.refuse("the body is empty; send one action as JSON")
        else:
            try:
                action, _ = self._actions.admit(request.body, False)
            except OutsideSpaceError as error:
                request.refuse(f"that is no action of this world: {error}")
                return False
            self.action, self._acting, self.step = action, request, self.step + 1
            return True
        return False

    def abandon(self, cause: str) -> None:
        """End the episode where the world will give no answer."""
        self.over = True
        if self._acting:
            self._acting.refuse(cause, HTTPStatus.INTERNAL_SERVER_ERROR)
            self._acting = None

    def reply(self) -> Reply:
        images: list[NDArray[np.uint8]] = []
        seen, state = split_images(self._observation, self._episode.observation_space, images), self._state()
        state["reward"] = self.reward
        if self._info:
            state["info"] = dict(self._info)
        if images:
            state["images"] = [image_part(image)["image_url"]["url"] for image in images]
        is_flat = isinstance(seen, dict) and "episode" not in seen
        shown = (seen if is_flat else {"observation": seen}) | {"episode": state}
        try:
            text = _ENCODER.encode(shown)
        except ValueError:  # an array or a reward is not finite, which JSON can't say
            text = _ENCODER.encode(json.loads(json.dumps(shown, default=_listed), parse_constant=lambda _: None))
        return Reply(text.encode() + b"\n", "application/json")

    def _state(self) -> dict[str, Any]:
        left = self._observation.get("time_left") if isinstance(self._observation, dict) else None
        soon = self.hurried or (isinstance(left, int | float | np.number) and left <= self._warning_seconds)
        return {"step": self.step, "over": self.over, "warning": _OVER if self.over else _ENDS_SOON if soon else None}


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(",", ":"), default=_listed)
