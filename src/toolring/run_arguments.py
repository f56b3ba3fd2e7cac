"""What each way to run an `Agent` takes, and its checks."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypedDict, TypeVar

from ._util.jsontext import clean
from .billing.budget import SharedBudget, drawing_on
from .entries.pending import Decision, PendingCall
from .errors import ConfigError
from .journal.journal import LONGEST_ID, is_valid_id
from .loop.config import RunOptions, turn_limits
from .messages import Attachment, Image, Prompt, Text
from .session import Session
from .tools.policy import Approver

T = TypeVar("T")
Asked = str | Attachment | Sequence[str | Attachment] | None
Verdict = bool | Decision | None


class RunArguments(TypedDict, Generic[T], total=False):
    """The options of `Agent.run`, `stream` and `start`.

    Args:
        session: By default a new one, in memory.
        context: Any object, which tools and hooks find in `ctx.context`. Give it again when the turn goes on.
        max_steps: The most requests for the turn. The agent's own limit applies too.
        max_cost: The most dollars for the turn. The agent's own limit applies too.
        budget: Dollars that this run shares with others. It is not stored, so give it again when the turn goes on.
        tool_choice: "required" or a tool's name, which hold until a call is made, or "none".
        prompt_id: A session takes each id once. A prompt that is delivered again raises `DuplicatePrompt`.
        approver: A function, sync or async, that is given each call that needs approval, one at a time. It returns
            True, False, a `Decision`, or None to leave the call waiting. If it raises, the call waits and the
            exception reaches the caller.
    """

    session: Session | None
    context: T | None
    max_steps: int | None
    max_cost: float | None
    budget: SharedBudget | None
    tool_choice: str | None
    prompt_id: str | None
    approver: Callable[[PendingCall], Verdict | Awaitable[Verdict]] | None


def checked_run(prompt: Asked, **given: Any) -> tuple[Session, Prompt | None, RunOptions]:
    if unknown := given.keys() - RunArguments.__annotations__.keys():
        raise ConfigError(f"A run has no option {min(unknown)}. It has {', '.join(RunArguments.__annotations__)}.")
    approver = None if given.get("approver") is None else Approver(given["approver"])
    limits = turn_limits(given.get("max_steps"), given.get("max_cost"), given.get("tool_choice"))
    options = RunOptions(given.get("context"), approver, budget=drawing_on(given.get("budget")), limits=limits)
    return checked_session(given.get("session")), prompt_of(prompt, given.get("prompt_id")), options


def checked_session(given: Session | None) -> Session:
    if not isinstance(given, Session | None):
        ways = "Session.open(store, id) or Session().load(messages)"
        raise ConfigError(f"session must be a Session, such as {ways}, not a {type(given).__name__}.")
    return given or Session()


def prompt_of(asked: Asked, id: str | None = None) -> Prompt | None:
    if not (id is None or is_valid_id(id)):
        raise ConfigError(f"A prompt_id is 1 to {LONGEST_ID} printable characters, not {id!r:.80}.")
    if asked is None:
        if id:
            raise ConfigError("There is a prompt_id, but no prompt.")
        return None
    items: Sequence[Any] = asked if isinstance(asked, list | tuple) else [asked]
    for item in items:
        if not isinstance(item, str | Attachment):
            hint = " For a history, give session=Session().load(messages)." if isinstance(item, dict) else ""
            raise ConfigError(
                f"A prompt is text, an Image, a Document or a list of those, not a {type(item).__name__}.{hint}"
            )
        if isinstance(item, Attachment) and item.problem:
            raise ConfigError(
                f"{'An image' if isinstance(item, Image) else 'A document'} in the prompt {item.problem}."
            )
    parts = tuple(Text(clean(i)) if isinstance(i, str) else i for i in items if not isinstance(i, str) or i.strip())
    if not parts:
        raise ConfigError("The prompt is empty.")
    return Prompt(parts, id)
