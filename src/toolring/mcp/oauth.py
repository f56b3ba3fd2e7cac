"""Every use of the SDK's OAuth client. It discovers, registers, refreshes and revokes; we say where tokens are kept."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from mcp.client.oauth import (
    AuthContext,
    AuthorizationRequiredError,
    BrowserAuth,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoredTokens,
    StoreKey,
    UserAuth,
    authorize_in_browser,
)

from .._util.browser import open_in_browser
from .._util.home import home
from .._util.keys import mask_logins, note_key
from .failures import Refused
from .targets import OAuth, Target

__all__ = ["OAuthError", "OAuthUnavailableError", "UserAuth"]

log = logging.getLogger("toolring")

LOGIN_SECONDS = 300
NO_BROWSER_SECONDS = 0.5  # On a machine that has none, this is enough to find out, and no address is offered in vain.
# For these, the SDK's own words are meant for a programmer who calls it.
REASONS = {
    "no_tokens": "you are not logged in",
    "token_rejected": "it rejected the token",
    "insufficient_scope": "the login lacks a permission that it asks for",
    "access_denied": "the login was declined",
    "insecure_server_url": "a token is sent only over HTTPS, or to this machine",
}


class _SavedTokens(FileOAuthStore):
    """A file in the user's home that only they can read. All of their processes share it."""

    def __init__(self) -> None:
        self._folder = home() / "logins"
        super().__init__(self._folder, encryption_key=None)

    async def get(self, key: StoreKey) -> str | None:
        # The SDK would make the folder, which a server that needs no login has no use for.
        with self._naming_the_folder():
            return _noted(key, await super().get(key)) if self._folder.exists() else None

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None) -> bool:
        with self._naming_the_folder():
            return await super().compare_and_set(key, expected, _noted(key, value), ttl)

    @contextmanager
    def _naming_the_folder(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise OAuthUnavailableError(f"the logins in {self._folder} cannot be used ({error})") from None


def _noted(key: StoreKey, value: str | None) -> str | None:
    with suppress(ValueError):  # The SDK reports a value that it cannot read.
        if key.kind == "tokens" and value and (tokens := StoredTokens.model_validate_json(value).tokens):
            note_key(tokens.access_token)
            note_key(tokens.refresh_token or "")
    return value


def saved_auth(url: str, given: OAuth, issuer: str | None = None) -> UserAuth:
    """It never opens a browser by itself, since the deadline of a request would run meanwhile."""
    try:
        is_fixed = given.redirect_uri is not None
        settings = ServerSettings(
            scopes=given.scopes, redirect_uri=given.redirect_uri, allow_fixed_redirect_uri=is_fixed
        )
    except ValueError as error:
        raise Refused(f"its OAuth settings cannot be used ({error})") from None
    note_key(given.client_secret or "")

    async def with_client(_: AuthContext) -> ServerSettings:
        # No file names the issuer. Once there are tokens, the client's secret goes only to the one that gave them.
        tokens = await saved_auth(url, OAuth()).get_tokens()
        if not (known := tokens.authorization_server.issuer if tokens else issuer):
            return settings
        client = RegisteredClient(issuer=known, client_id=given.client_id or "", client_secret=given.client_secret)
        return replace(settings, client=client)

    app = OAuthApp(
        "toolring", store=_SavedTokens(), server_settings=with_client if given.client_id else {url: settings}
    )
    with _as_refusal():
        return app.auth(url, user_id="local")


async def log_in(
    target: Target, given: OAuth, challenge: Challenge | None, open_url: Callable[[str], object] | None
) -> None:
    async def show(address: str) -> None:
        if open_url:
            open_url(address)
            return
        opened = asyncio.wrap_future(open_in_browser(address))
        await asyncio.wait([opened], timeout=NO_BROWSER_SECONDS)
        # A later `toolring login` would not know of a further scope, so for that the user must open this address.
        needs_scope = challenge and challenge.insufficient_scope
        if needs_scope or not opened.done() or opened.result():
            log.warning("To log in to %s, go on in the browser, or open\n%s", target.name, address)
        if not await opened and not needs_scope:
            raise OAuthError("no browser could be opened here")

    auth = saved_auth(target.url, given)
    with _as_refusal():
        if given.client_id:
            auth = saved_auth(target.url, given, (await auth.discover()).authorization_server.issuer)
        await authorize_in_browser(auth, challenge, open_url=show, timeout=LOGIN_SECONDS)


async def log_out(url: str, given: OAuth) -> bool | None:
    with _as_refusal():
        auth = saved_auth(url, given)
        return await auth.delete_tokens() if await auth.get_tokens() else None


async def authorize_if_browser(auth: object, url: str) -> None:
    """A `BrowserAuth` would otherwise wait for the user within the deadline for connecting."""
    with _as_refusal():
        if isinstance(auth, BrowserAuth) and (await (user := auth.for_server(url)).status()).state != "authorized":
            await user.authorize()


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except OAuthError as error:
        raise refusal_of(error) from None


def refusal_of(error: OAuthError) -> Refused:
    return Refused(reason_of(error), error.challenge if isinstance(error, AuthorizationRequiredError) else None)


def reason_of(error: OAuthError) -> str:
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"{error.issuer} takes only clients that were registered in advance. Register one, and name it in an MCP "
            'file, as "oauth": {"clientId": "...", "callbackPort": 8765}. Or give a token in a header'
        )
    if isinstance(error, AuthorizationRequiredError) and error.error_code == "invalid_grant":
        return "the login has expired or was revoked"
    return REASONS.get(error.reason) or mask_logins(str(error)).rstrip(".")
