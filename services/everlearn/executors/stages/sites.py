"""Opens a site by its name."""

from everlearn.executors.stages.processes import ProcessSite
from everlearn.executors.stages.site import Site
from everlearn.installation.config import Config
from everlearn.study.errors import StudyError
from everlearn_db import Store
from everlearn_db.backend import is_shared


def check_shared(store: str) -> None:
    if not is_shared(store):
        raise StudyError("pods can't reach a store on this machine; give the cluster's as --store postgresql://…")


def open_site(on: str, config: Config, store: Store) -> Site:
    """Raises `StudyError` if the settings don't allow for it."""
    if on == "local":
        return ProcessSite(config, store.url)
    if config.kubernetes is None:
        raise StudyError("running on Kubernetes needs the section `kubernetes` in the operator's settings")
    check_shared(store.url)

    from everlearn.executors.kubernetes.site import KubernetesSite

    return KubernetesSite(config, config.kubernetes, store.evaluations.store_id())
