"""Claude on Amazon Bedrock, through its InvokeModel API. botocore finds credentials and signs."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from yarl import URL

from ..._util import jsontext, threads
from ..._util.jsontext import Json
from ..._util.keys import note_key
from ...errors import ConfigError, ProviderError
from ...wires.codec import Encoded
from ..anthropic import VERSION, Anthropic
from ..base import ApiKey
from ..transport.remote import bearer
from .options import REGION, require_extra, take_option

# On Bedrock, Claude 4.6 and earlier refuse the current version of the API.
OLDER_MODELS = re.compile(r"claude-(3|(opus|sonnet|haiku)-4(-[0-6]\b|-\d{8}))")
OLDER_VERSION = "bedrock-2023-05-31"


class Bedrock(Anthropic):
    own_prefix = "bedrock"
    url_variable = "ANTHROPIC_BEDROCK_BASE_URL"
    key_variables: tuple[str, ...] = ("AWS_BEARER_TOKEN_BEDROCK",)
    needs_key = False

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        require_extra("bedrock", "botocore")
        from .event_stream import EventStreamParser

        settings = dict(settings)
        self._profile = take_option(settings, "aws_profile") or None
        region = take_option(settings, "aws_region", "AWS_REGION", "AWS_DEFAULT_REGION", form=REGION)
        self._region = region or _region_of(self._profile)
        self.default_url = f"https://bedrock-runtime.{self._region or 'REGION'}.amazonaws.com"
        if self._profile:
            self.key_variables = ()  # A profile that is asked for by name wins over a key in the environment.
        super().__init__(model, base_url, api_key, settings)
        self._signs = not self.key and "authorization" not in self.endpoint.headers
        if not self._region and (self._signs or not (base_url or os.environ.get(self.url_variable))):
            raise ConfigError(f"{self.name} needs a region. Set AWS_REGION, or give aws_region.")
        self.settings.setdefault("anthropic_version", OLDER_VERSION if OLDER_MODELS.search(model) else VERSION)
        self.codec.in_path = ("model", "stream")
        self._action = "invoke-with-response-stream" if self.codec.streams else "invoke"
        if self.codec.streams:
            self.endpoint.parser = EventStreamParser
        self._betas = self.endpoint.headers.pop("anthropic-beta", "")
        self._credentials: Any = None

    def headers(self, key: str) -> dict[str, str]:
        return bearer(key)

    @property
    def key_hint(self) -> str:
        return "your AWS credentials and their access to this model" if self._signs else "AWS_BEARER_TOKEN_BEDROCK"

    async def addressed(self, encoded: Encoded) -> Encoded:
        """Put a request of the Messages API into Bedrock's form, which has the betas in the body."""
        body, headers = encoded.body, dict(encoded.headers)
        listed = f"{self._betas},{headers.pop('anthropic-beta', '')}".replace(",", " ").split()
        if listed and "anthropic_beta" not in self.settings:
            body = [b'{"anthropic_beta":%s,' % jsontext.encode([*dict.fromkeys(listed)]) + body[0][1:], *body[1:]]
        return Encoded(f"model/{quote(self.model, safe=':')}/{self._action}", body, headers)

    async def authorize(self, url: URL, body: list[bytes], is_probe: bool) -> Mapping[str, str]:
        if not self._signs:
            return await super().authorize(url, body, is_probe)
        frozen = await threads.once_at_a_time(self, self._current_credentials)
        return await threads.in_pool(lambda: self._signature(frozen, url, body))

    def _current_credentials(self) -> Any:
        """Find or renew the credentials. This blocks, since it can read files, run a program or ask a server."""
        from botocore.exceptions import ConnectionError as NoConnection
        from botocore.exceptions import HTTPClientError
        from botocore.session import Session

        try:
            self._credentials = self._credentials or Session(profile=self._profile).get_credentials()
            frozen = self._credentials and self._credentials.get_frozen_credentials()
        except Exception as error:  # A credential process or a cached login can fail in any way.
            reason = f"the AWS credentials cannot be loaded: {error}"
            is_passing = isinstance(error, NoConnection | HTTPClientError)
            raise ProviderError(reason, kind="transient" if is_passing else "final") from None
        if not frozen:
            raise ProviderError("no AWS credentials were found. Set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK")
        for secret in filter(None, (frozen.secret_key, frozen.token)):
            note_key(secret)
        return frozen

    def _signature(self, credentials: Any, url: URL, body: list[bytes]) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest("POST", str(url), self.endpoint.headers, b"".join(body))
        SigV4Auth(credentials, "bedrock", self._region).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items()}


def _region_of(profile: str | None) -> str:
    """Read the profile's region from AWS's configuration file."""
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    try:
        region = Session(profile=profile).get_config_variable("region")
    except BotoCoreError as error:
        raise ConfigError(f"AWS's configuration cannot be read: {error}.") from None
    return take_option({"region": region}, "region", form=REGION)
