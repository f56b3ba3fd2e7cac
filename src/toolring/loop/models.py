"""The model that a run is using, and those that it can fall back to."""

import logging
from collections.abc import Sequence

from ..errors import ProviderError
from ..events import Emit, Retrying
from ..providers.base import Provider

log = logging.getLogger("toolring")


class Models:
    def __init__(self, providers: Sequence[Provider], emit: Emit) -> None:
        self.current, *self._fallbacks = providers
        self._emit = emit
        self._failures: list[str] = []
        self._final_error: ProviderError | None = None

    @property
    def has_fallen_back(self) -> bool:
        return bool(self._failures)

    def skip_to(self, name: str) -> bool:
        """Go on with the model that an earlier run had come to, if it is still among these."""
        left = [self.current, *self._fallbacks]
        at = next((at for at, provider in enumerate(left) if provider.name == name), None)
        if at is not None:
            self.current, *self._fallbacks = left[at:]
        return at is not None

    def fall_back(self, error: ProviderError) -> None:
        """Go on with the next model, which then keeps the run. With none left, raise what each one said."""
        if self._final_error is None:
            self._failures.append(str(error))
            if self._fallbacks:
                self.current = self._fallbacks.pop(0)
                log.info("%s Falling back to %s.", error, self.current.name)
                self._emit(Retrying(str(error).rstrip("."), 0, self.current.name))
                return
            together = ProviderError(" Then ".join(self._failures), kind=error.kind, status=error.status)
            self._final_error = error if len(self._failures) == 1 else together
        raise self._final_error from None
