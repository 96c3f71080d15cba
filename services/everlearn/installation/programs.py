"""What an agent's name stands for in an evaluation."""

from pydantic import BaseModel, ConfigDict


class Program(BaseModel):
    """A `builtin`, an `image`, or a `bundle` with its `entry` and the name of its `base`."""

    model_config = ConfigDict(frozen=True)

    builtin: str | None = None
    image: str | None = None
    bundle: str | None = None
    entry: str | None = None
    base: str | None = None
    submission: tuple[str, int] | None = None
    """Its name and version, if it is one."""
    sources: str | None = None
    """Of a `class` agent, which the operator's own run bundles: the digest of its `sources`."""
