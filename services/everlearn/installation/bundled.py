"""What ships with Everlearn: its studies, and the settings that allow them."""

from pathlib import Path

from everlearn.installation.config import Config, load_config
from everlearn.study.errors import StudyError, unknown

DEFAULT_CONFIG = Path(__file__).with_name("default_config.yaml")


def examples_folder() -> Path:
    """Inside the package when it is installed, and at the top of the repository in a checkout."""
    package = Path(__file__).parents[1]
    return package / "examples" if (package / "examples").is_dir() else package.parents[1] / "examples"


def bundled_names() -> list[str]:
    return sorted(path.stem for path in examples_folder().glob("*.yaml"))


def bundled_path(name: str) -> Path:
    """The name is a user's, so it is looked up and never joined to a path unchecked."""
    if name not in (names := bundled_names()):
        raise StudyError(unknown("bundled study", name, names))
    return examples_folder() / f"{name}.yaml"


def default_config() -> Config:
    return load_config(DEFAULT_CONFIG)
