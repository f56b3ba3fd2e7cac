"""The options that the providers' SDKs keep on the client's side. None of them may go into a request's body."""

import base64
import contextlib
import os
import re
import ssl
from collections.abc import Iterable, Mapping
from pathlib import Path

from yarl import URL

from ..._util.jsontext import Json
from ...errors import ConfigError

# This maps a piece of advice to the unsupported options for which it is given.
INSTEAD = {
    "Give proxy, verify, headers, timeout or retries": (
        "http_client http_options httpx_client httpx_async_client aiohttp_client client_args async_client_args "
        "transport mounts limits trust_env http1 http2 follow_redirects max_redirects default_encoding retry_options"
    ),
    "Put the query in base_url, as in https://HOST/v1?api-version=1": "default_query extra_query params api_version",
    'Give headers={"openai-organization": ..., "openai-project": ...}': "organization project",
    "Give verify": "ssl ssl_context ssl_verify verify_ssl",
    "Give verify an ssl.SSLContext on which you have called load_cert_chain": "cert",
    'Give api_key, or headers={"authorization": "Bearer ..."}': (
        "auth auth_token access_token admin_api_key azure_ad_token azure_ad_token_provider credentials "
        "workload_identity config profile"
    ),
    "Give headers": "cookies user_profile_id workspace_id",
    "Give base_url": (
        "host api_base azure_endpoint azure_deployment websocket_base_url base_url_resource_scope data_residency"
    ),
    "A bedrock: model takes aws_region and aws_profile, and finds its keys as the AWS CLI does": (
        "aws_access_key aws_secret_key aws_session_token aws_profile aws_region"
    ),
    "A vertex: model takes region and project_id": "vertexai enterprise location region project_id",
    "Use before_request, or the events of stream()": (
        "event_hooks middleware on_retry on_call_finished open_telemetry debug_config"
    ),
    "Leave it out: toolring receives no webhooks": "webhook_key webhook_secret",
}
UNSUPPORTED = {name: advice for advice, names in INSTEAD.items() for name in names.split()}
# The loop writes these members of the body. Each maps to advice on where the user's own value belongs.
WRITTEN_BY_LOOP = {
    **dict.fromkeys(("messages", "input"), "Give the prompt to run(), or use a Session"),
    **dict.fromkeys(("system", "system_instruction"), "Give system"),
    "tools": "Give tools or server_tools",
    "stream": "Give stream",
}


def refuse_unsupported(names: Iterable[str]) -> None:
    """Raise ConfigError for an unsupported option. The error leaves out the value, which is often a secret."""
    for name in names:
        is_like_proxy = name != "proxy" and re.search(r"prox(y|ies)", name, re.IGNORECASE)
        if advice := 'Give proxy="http://USER:PASSWORD@HOST:PORT"' if is_like_proxy else UNSUPPORTED.get(name):
            raise ConfigError(
                f"Agent has no setting {name}. {advice}. If the server wants it in the body, use extra_body."
            )


def extra_body_of(given: object) -> Json:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise ConfigError('extra_body must map names to JSON values, such as {"top_k": 20}.')
    for name, advice in WRITTEN_BY_LOOP.items():
        if name in given:
            raise ConfigError(f"extra_body cannot hold {name}. {advice}.")
    return dict(given)


def tls_of(verify: object) -> ssl.SSLContext | bool:
    """Turn `verify` into aiohttp's `ssl` argument. True checks certificates by the system's store, False not at all."""
    if verify is None:
        return True
    if isinstance(verify, bool | ssl.SSLContext):
        return verify
    if not isinstance(verify, str | os.PathLike) or not verify:
        raise ConfigError("verify must be True, False, an ssl.SSLContext, or the path of CA certificates.")
    path = Path(verify)
    try:
        return ssl.create_default_context(capath=path) if path.is_dir() else ssl.create_default_context(cafile=path)
    except ssl.SSLError:
        raise ConfigError(f"verify: {path} holds no certificate in PEM form.") from None
    except (OSError, ValueError) as error:
        raise ConfigError(f"verify: cannot read {path}: {getattr(error, 'strerror', error)}.") from None


def proxy_url(address: object, setting: str) -> URL:
    """Parse a proxy's address. An error names the `setting` but not the address, which may hold a password."""
    with contextlib.suppress(ValueError):
        if isinstance(address, str):
            url = URL(address.strip() if "://" in address else f"http://{address.strip()}")
            # An unescaped / ? or # in a password ends the host early, and the user's name would be taken for it.
            if url.scheme in ("http", "https") and url.host and "@" not in url.path_qs + url.fragment:
                return url
    raise ConfigError(
        f"{setting} must look like http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, "
        "with signs in the password percent-encoded. SOCKS is not supported."
    )


class Proxy:
    """A proxy's address and its login, kept apart so that no error of aiohttp's can quote the login."""

    def __init__(self, url: URL) -> None:
        self.url = url.origin()
        self.headers: dict[str, str] = {}
        self.secrets: tuple[str, ...] = ()
        if url.user or url.password:
            token = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
            self.headers = {"proxy-authorization": f"Basic {token}"}
            self.secrets = tuple(filter(None, (token, url.raw_password, url.password)))

    def without_login(self, text: str) -> str:
        """Hide the proxy's login in an error's text. A password is hidden however short it is, unlike a key."""
        for secret in self.secrets:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", "[key hidden]", text)
        return text
