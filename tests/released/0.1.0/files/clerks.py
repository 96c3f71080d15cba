"""A user's subclass of one of the SDK's agents."""

from everlearn_sdk.llm import LanguageAgent


class Clerk(LanguageAgent):
    def __init__(self, spec, **params):
        super().__init__(spec, "scripted", memory="notes", **params)
