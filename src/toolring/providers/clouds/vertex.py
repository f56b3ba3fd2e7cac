"""Claude and Gemini on Google's Vertex AI. google-auth finds the credentials and renews their token."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from yarl import URL

from ..._util import threads
from ..._util.jsontext import Json
from ..._util.keys import note_key
from ...errors import ConfigError, ProviderError
from ...wires.codec import Encoded
from ..anthropic import VERSION, Anthropic
from ..base import ApiKey
from ..gemini import Gemini
from ..transport.remote import Remote, bearer
from .options import REGION, require_extra, take_option

SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def connect(model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> Remote:
    if not model.startswith(("claude", "gemini")):
        raise ConfigError(f"vertex: serves models whose names begin with claude or gemini, not {model!r}.")
    return (VertexClaude if model.startswith("claude") else VertexGemini)(model, base_url, api_key, dict(settings))


def _root(region: str) -> str:
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com"
    return "https://aiplatform.googleapis.com" if region == "global" else f"https://{region}-aiplatform.googleapis.com"


class _OnVertex(Remote):
    """The login and the project, which both wires need. `api_key` is an access token here."""

    own_prefix = "vertex"
    key_variables: tuple[str, ...] = ()
    needs_key = False
    region: str
    project: str

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.codec.terms = replace(self.codec.terms, region="" if self.region == "global" else self.region)
        self._credentials: Any = None
        self._logs_in = not self.key and "authorization" not in self.endpoint.headers
        if self._logs_in:
            require_extra("vertex", "google.auth")

    def headers(self, key: str) -> dict[str, str]:
        return bearer(key)

    @property
    def key_hint(self) -> str:
        return "your Google credentials and their access to this model"

    async def location_path(self) -> str:
        if not self.project and self._logs_in:
            await self._token()  # The credentials may name a project.
        if not self.project:
            raise ProviderError("no project is known. Set GOOGLE_CLOUD_PROJECT, or give project_id")
        return f"projects/{self.project}/locations/{self.region}"

    async def authorize(self, url: URL, body: list[bytes], is_probe: bool) -> Mapping[str, str]:
        if not self._logs_in:
            return await super().authorize(url, body, is_probe)
        return bearer(await self._token()) | self.billing_headers(self._credentials.quota_project_id)

    async def renew_key(self) -> bool:
        if not self._logs_in:
            return await super().renew_key()
        await threads.once_at_a_time(self, self._log_in)
        return True

    def billing_headers(self, quota_project: str | None) -> dict[str, str]:
        return {}

    async def _token(self) -> str:
        if not (self._credentials and self._credentials.valid):
            await threads.once_at_a_time(self, self._log_in)
        token: str = self._credentials.token
        note_key(token)
        return token

    def _log_in(self) -> None:
        """Find the credentials and get a new token. This blocks, since it reads files and asks a server."""
        import google.auth
        from google.auth.exceptions import TransportError
        from google.auth.transport.requests import Request as Transport

        try:
            if self._credentials is None:
                credentials, project = google.auth.default(scopes=[SCOPE])
                self.project = self.project or project or ""
                self._credentials = credentials
            self._credentials.refresh(Transport())
        except Exception as error:  # A malformed key file raises errors that are not google-auth's own.
            reason = f"the Google credentials cannot be loaded: {error.args[0] if error.args else repr(error)}"
            is_passing = isinstance(error, TransportError) or getattr(error, "retryable", False)
            raise ProviderError(reason, kind="transient" if is_passing else "final") from None


class VertexClaude(_OnVertex, Anthropic):
    url_variable = "ANTHROPIC_VERTEX_BASE_URL"

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        self.region = take_option(settings, "region", "CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION", form=REGION)
        self.project = take_option(settings, "project_id", "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
        if not self.region:
            raise ConfigError(f"vertex:{model} needs a region, such as global. Set CLOUD_ML_REGION, or give region.")
        self.default_url = f"{_root(self.region)}/v1"
        super().__init__(model, base_url, api_key, settings)
        self.settings.setdefault("anthropic_version", VERSION)
        self.codec.in_path = ("model",)
        self._action = "streamRawPredict" if self.codec.streams else "rawPredict"

    async def addressed(self, encoded: Encoded) -> Encoded:
        model = quote(self.model, safe="@")
        path = f"{await self.location_path()}/publishers/anthropic/models/{model}:{self._action}"
        return (await super().addressed(encoded))._replace(path=path)


class VertexGemini(_OnVertex, Gemini):
    url_variable = "GOOGLE_VERTEX_BASE_URL"

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        self.region = take_option(settings, "region", "GOOGLE_CLOUD_LOCATION", form=REGION) or "global"
        self.project = take_option(settings, "project_id", "GOOGLE_CLOUD_PROJECT")
        self._version = take_option(settings, "api_version") or "v1beta1"
        self.default_url = _root(self.region)
        super().__init__(model, base_url, api_key, settings)

    def billing_headers(self, quota_project: str | None) -> dict[str, str]:
        return {"x-goog-user-project": quota_project} if quota_project else {}

    async def addressed(self, encoded: Encoded) -> Encoded:
        path = f"{self._version}/{await self.location_path()}/interactions"
        return (await super().addressed(encoded))._replace(path=path)
