"""The type variables of the public classes. Their default is Any, so that the bare names stay valid."""

from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:  # Python 3.11 has no defaults, and `import toolring` loads no dependency.
    import typing_extensions

    Deps = typing_extensions.TypeVar("Deps", default=Any)
    Deps_co = typing_extensions.TypeVar("Deps_co", default=Any, covariant=True)
    Output = typing_extensions.TypeVar("Output", default=Any, covariant=True)
else:
    Deps = TypeVar("Deps")
    Deps_co = TypeVar("Deps_co", covariant=True)
    Output = TypeVar("Output", covariant=True)
