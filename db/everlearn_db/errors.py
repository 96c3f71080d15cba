"""What the store raises. No message holds a password."""


class StoreError(Exception):
    """The store can't be used as it was asked to be."""


class StoreUnavailableError(StoreError):
    """The store can't be read or written just now. Nothing that was committed is lost."""


class StoreBusyError(StoreError):
    """Another process is running the same study."""


class TakenOverError(StoreUnavailableError):
    """The run was taken for dead, and may write nothing more."""

    def __init__(self, text: str = "another run has taken over this study") -> None:
        super().__init__(text)
