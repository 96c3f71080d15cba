"""Calls to Kubernetes, answered with plain JSON."""

import json
from collections.abc import Callable
from typing import Any

from everlearn.executors.stages.site import SiteError
from everlearn.installation.config import Config, load_config
from everlearn.study.errors import StudyError

try:
    import kubernetes
    import urllib3
except ModuleNotFoundError:
    raise StudyError("running on Kubernetes needs Everlearn's extra `cluster`: pip install '.[cluster]'") from None

_TIMEOUTS = (3, 15)
_CONFIG_LABELS = "app.kubernetes.io/name=everlearn,app.kubernetes.io/component=config"


class RefusedError(SiteError):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(f"Kubernetes answered: {cause}")
        self.status = status


class Api:
    """With the user's kubeconfig, or else with the pod's service account."""

    def __init__(self) -> None:
        settings = kubernetes.client.Configuration()
        try:
            kubernetes.config.load_kube_config(client_configuration=settings)
        except kubernetes.config.ConfigException as error:
            try:
                kubernetes.config.load_incluster_config(client_configuration=settings)
            except kubernetes.config.ConfigException:
                raise StudyError(f"there is no cluster to run on; set KUBECONFIG ({error})") from None
        settings.retries = 1
        self._client = kubernetes.client.ApiClient(settings)
        self.core = kubernetes.client.CoreV1Api(self._client)
        self.batch = kubernetes.client.BatchV1Api(self._client)
        self.networking = kubernetes.client.NetworkingV1Api(self._client)

    def call(self, method: Callable[..., Any], *arguments: Any, allow: int = 0, **options: Any) -> Any:
        """The answer, or None if it has the status that is `allow`ed. Raises `SiteError`."""
        data = self.read(method, *arguments, allow=allow, **options)
        return None if data is None else json.loads(data)

    def read(self, method: Callable[..., Any], *arguments: Any, allow: int = 0, **options: Any) -> bytes | None:
        try:
            # The client's own models are slow to build, and refuse what a newer cluster may send.
            response = method(*arguments, _preload_content=False, _request_timeout=_TIMEOUTS, **options)
            status, data = response.status, response.data
        except kubernetes.client.ApiException as error:
            status, data = error.status or 0, error.body or error.reason or ""
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise SiteError(f"can't reach Kubernetes at {self._client.configuration.host}") from error
        if 200 <= status < 300:
            return bytes(data)
        if allow and status == allow:
            return None
        raise RefusedError(status, _message(data))

    def close(self) -> None:
        self._client.close()


def installed_config() -> Config:
    """The settings of the installation in the namespace of the kubeconfig's present context."""
    api = Api()
    try:
        namespace = kubernetes.config.list_kube_config_contexts()[1]["context"].get("namespace", "default")
        found = api.call(api.core.list_namespaced_config_map, namespace, label_selector=_CONFIG_LABELS)["items"]
    except (SiteError, kubernetes.config.ConfigException) as error:
        raise StudyError(f"can't look for Everlearn's settings, so give them with --config: {error}") from None
    finally:
        api.close()
    if len(found) != 1:
        raise StudyError(
            f"the namespace {namespace} has {len(found)} installations of Everlearn; name one with --config"
        )
    return load_config(found[0]["data"]["config.yaml"])


def _message(body: str | bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return (body if isinstance(body, str) else body.decode(errors="replace"))[:500]
