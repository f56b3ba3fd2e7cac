"""The kinds of `auth=`: what each sends, whether it can ask the user, and what to advise when it is refused.

All OAuth is the SDK's. oauth.py calls it, and is imported only when a server is used.
"""

import shlex
from collections.abc import Callable
from typing import Any

from ..errors import ConfigError
from .failures import Refused
from .targets import OAuth, Target

NO_SAVED_LOGIN = (
    "That server has no login in the browser. One needs a URL that begins with https://, no Authorization header"
    ' and, in a program, auth="oauth".'
)


class Login:
    """No `auth=`. The server gets its `headers`, if it has any."""

    can_prompt = False

    def __init__(self, target: Target) -> None:
        self.target = target

    @property
    def advice(self) -> str:
        if self.target.headers:
            return "Check its headers."
        return 'To log in through the browser, give MCPServer auth="oauth". If it takes a key, give that in headers.'

    async def http_auth(self) -> Any:
        """The `httpx2.Auth` for its requests, or None."""
        return None

    async def prompt(self, refusal: Refused | None, open_url: Callable[[str], object] | None) -> None:
        """Have the user log in. Raises Refused if they do not."""
        raise ConfigError(NO_SAVED_LOGIN)

    async def forget(self) -> bool | None:
        """Delete the tokens. Returns whether the server also revoked them, or None if there were none."""
        raise ConfigError(NO_SAVED_LOGIN)


class SavedLogin(Login):
    """A login in this machine's browser, whose tokens all of the user's processes share."""

    can_prompt = True

    def __init__(self, target: Target, settings: OAuth) -> None:
        super().__init__(target)
        self._settings = settings

    @property
    def advice(self) -> str:
        headers = "Check its headers, or log" if self.target.headers else "Log"
        return f"{headers} in with: toolring login {shlex.join(self._settings.named_by or [self.target.url])}"

    async def http_auth(self) -> Any:
        from .oauth import saved_auth

        return saved_auth(self.target.url, self._settings)

    async def prompt(self, refusal: Refused | None, open_url: Callable[[str], object] | None) -> None:
        from .oauth import log_in

        await log_in(self.target, self._settings, refusal.challenge if refusal else None, open_url)

    async def forget(self) -> bool | None:
        from .oauth import log_out

        return await log_out(self.target.url, self._settings)


class SdkLogin(Login):
    """One of the SDK's auth objects, such as `ClientCredentialsAuth`."""

    def __init__(self, target: Target, auth: Any) -> None:
        super().__init__(target)
        self._auth = auth

    @property
    def advice(self) -> str:
        return f"Check the credentials of its {type(self._auth).__name__}, or authorize it again."

    async def http_auth(self) -> Any:
        from .oauth import authorize_if_browser

        await authorize_if_browser(self._auth, self.target.url)
        return self._auth


class UserToken(Login):
    """What the function `auth=` gave for one user."""

    advice = "Have this user log in to it, so that the function given as auth= returns a valid token, and run again."

    def __init__(self, target: Target, token: str) -> None:
        super().__init__(target)
        self._token = token

    async def http_auth(self) -> Any:
        from mcp.client.oauth import BearerAuth

        return BearerAuth(self._token)


def login_for(target: Target, auth: Any) -> Login | None:
    """Check `auth=`. None: it is a function, so each user has a login of their own."""
    if auth is None:
        return Login(target)
    if not target.url:
        raise ConfigError("auth is for an MCP server that is a URL. A command takes env.")
    if target.has_authorization:
        raise ConfigError("Give an MCP server either auth, or an Authorization header or a password in its URL.")
    if isinstance(auth, OAuth) or auth == "oauth":
        return SavedLogin(target, auth if isinstance(auth, OAuth) else OAuth())
    if hasattr(auth, "async_auth_flow") and not isinstance(auth, type):
        return SdkLogin(target, auth)
    if not callable(auth) or isinstance(auth, type):  # The value is not shown, since it may be a token.
        raise ConfigError(
            'auth is "oauth", a function of the Context that returns a token, or an auth object of the MCP SDK. '
            'A fixed token goes in headers={"Authorization": "Bearer ..."}.'
        )
    return None
