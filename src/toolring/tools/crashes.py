"""Log an exception from the user's own code, for the user."""

import logging
import traceback
from collections.abc import Iterable

from .._util.keys import mask, mask_logins

log = logging.getLogger("toolring")


def log_crash(summary: str, error: BaseException, secrets: Iterable[str]) -> None:
    """Handlers get the exception itself, unless its traceback holds a key or a login. Then they get masked text."""
    plain = "".join(traceback.format_exception(error))
    masked = mask_logins(mask(plain, tuple(secrets)))
    if masked == plain:
        log.error("%s", summary, exc_info=error)
    else:
        log.error("%s\n%s", summary, masked.rstrip())
