"""Plays Zendo by asking a language model, for each action or only for rules."""

import contextlib
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everlearn.agents import inputs
from everlearn.agents.zendo import dialogue
from everlearn.agents.zendo.casebook import Casebook
from everlearn.agents.zendo.grammar import typical_scenes
from everlearn.agents.zendo.inquiry import Action, Habits, Inquiry
from everlearn.agents.zendo.posterior import Belief, weigh
from everlearn.agents.zendo.prior import Prior
from everlearn.agents.zendo.senses import check_spaces, senses
from everlearn_sdk import Json, Spec
from everlearn_sdk.llm import Experience, LanguageAgent, MalformedError, estimate_tokens, image_part, settings
from everlearn_sdk.llm.actions import read_action
from everlearn_sdk.wording import unknown
from everlearn_sdk.zendo import ZendoError

_SENSES = {"auto": "auto", "symbols": "symbols", "images": "pixels", "perception": "pixels"}
_OBJECT = Json({"type": "object"})
_IMAGES_SHARE = 2 / 3
"""Of the context."""
# The casebook has the history and the images.
_PASSED_ON = inspect.signature(LanguageAgent).parameters.keys() - {"spec", "shown_steps", "images"}


class LanguagePlayer(LanguageAgent):
    """`others` are the parameters of `LanguageAgent`."""

    version = f"1 on llm {LanguageAgent.version}"

    def __init__(
        self,
        spec: Spec,
        model: str,
        sees: str = "auto",
        hybrid: bool = False,
        hypotheses: int = 8,
        prompt: str = "",
        context_tokens: int = 32_768,
        **others: Any,
    ) -> None:
        if "images" in others:
            raise ValueError('this player has no parameter "images"; choose what it is shown with "sees"')
        for name in sorted(others.keys() - _PASSED_ON):
            raise ValueError(unknown("parameter", name, sorted({*_PASSED_ON, "sees", "hybrid", "hypotheses"})))
        super().__init__(spec, model, context_tokens=context_tokens, **others)
        check_spaces(spec, "zendo_llm")
        self._sees, self._hybrid = inputs.choice("sees", sees, _SENSES), inputs.flag("hybrid", hybrid)
        self._hypotheses, self._preface = inputs.whole("hypotheses", hypotheses, 1), settings.text("prompt", prompt)
        image = estimate_tokens([{"role": "user", "content": [image_part(np.zeros((1, 1, 3), np.uint8))]}])
        self._most_images = max(int(_IMAGES_SHARE * (context_tokens - self.chat.max_tokens) / image), 1)
        self._books: dict[int, Casebook] = {}
        self._games = 0

    def act(self, observation: Any) -> Any:
        if observation["game"]["outcome"] == "started":
            sense = senses(_SENSES[self._sees], observation)
            sees = self._sees if self._sees != "auto" else "images" if sense == "pixels" else sense
            inquiry = Inquiry(observation, sense, Habits(), self.episode.seed)
            self._books[self.episode.lane] = Casebook(inquiry, sees, self._hypotheses)
        self._book.hear(observation)
        if self._hybrid:
            return self._book.inquiry.act(lambda: self._belief(observation))
        return self._ask_anew(observation)

    def end_episode(self, observation: Any, terminated: bool, truncated: bool) -> None:
        episode, book = self.episode, self._books.pop(self.episode.lane, None)
        if episode.learning and book:
            cue = " ".join(str(each.scene) for each in book.inquiry.evidence.examples[:2])
            self.memory.add(Experience(self._games, episode.task, episode.instructions, cue, book.summary(terminated)))
            self._games += 1

    def system_prompt(self) -> str:
        inquiry = self._book.inquiry
        steps = dialogue.steps(inquiry.vocabulary, inquiry.game["protocol"], self._hypotheses, self._hybrid)
        return "\n".join(filter(None, [self._preface, self.episode.instructions, steps]))

    def show(self, observation: Any) -> tuple[Any, Sequence[NDArray[np.uint8]]]:
        return self._book.told(self._most_images)

    def parse(self, reply: str) -> Action | None:
        book, proposed = self._book, dialogue.hypotheses_in(reply)
        problems = book.propose(proposed)
        if not self._hybrid:
            return self._action(reply, trusting=False)
        if not book.standing():
            lacking = "no hypothesis fits every example" if proposed else 'it has no line such as "Hypothesis: RULE"'
            raise MalformedError("; ".join([*problems[:1], lacking]))
        return None

    def give_up(self, reply: str) -> Action | None:
        """A random scene keeps the game going, and wins nothing that the model could be credited with."""
        if self._hybrid:
            return None
        with contextlib.suppress(MalformedError):
            return self._action(reply, trusting=True)
        return self._book.inquiry.build_any()

    @property
    def _book(self) -> Casebook:
        return self._books[self.episode.lane]

    def _ask_anew(self, observation: Any) -> Any:
        super().begin_episode()  # or earlier steps would be shown again, each with the whole game up to it
        return super().act(observation)

    def _action(self, reply: str, trusting: bool) -> Action:
        try:
            return self._book.checked(read_action(dialogue.action_in(reply), _OBJECT), trusting)
        except ZendoError as error:
            raise MalformedError(str(error)) from None

    def _belief(self, observation: Any) -> Belief | None:
        book = self._book
        vocabulary, examples = book.inquiry.vocabulary, book.inquiry.evidence.examples
        if book.asked_at < len(examples) and len(book.standing()) < self._hypotheses:
            book.asked_at = len(examples)
            self._ask_anew(observation)
        rules = book.standing()
        return weigh(rules, Prior(vocabulary), examples, typical_scenes(vocabulary)) if rules else None
