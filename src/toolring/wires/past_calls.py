"""Earlier calls and their results told as text, for a host that refuses them as calls.

A conversation can outlive the agent and the model that made its calls. Many gateways then refuse it: the request
declares no tools or other tools, or a call lacks the id or the signature that their model would have given it.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from .._util import jsontext
from ..errors import ProviderError
from ..messages import Message, Note, Part, Prompt, Reply, Results, Text
from .calls import wire_name
from .failures import is_bad_request, words_of
from .request import Request
from .workarounds import Correction, Workaround, for_host, for_session

WITHOUT_TOOLS = Workaround("calls_as_text", "all, if the request has no tools")
UNDECLARED = Workaround("calls_as_text", "those of tools that are not declared")
FOREIGN = Workaround("calls_as_text", "those of another model")
SERVERS_OWN = Workaround("calls_as_text", "replies in which the provider ran tools of its own")
NO_CHOICE = Workaround("no_tools_for_none")
AS_TEXT = (WITHOUT_TOOLS, UNDECLARED, FOREIGN, SERVERS_OWN)
ALL = frozenset({*AS_TEXT, NO_CHOICE})

# These are the words of LiteLLM, of Bedrock's Converse API, and of servers that copy Anthropic's earlier rule.
NEEDS_TOOLS = re.compile(
    r"without\W+tools\W+param|toolConfig\W+field must be defined|must define\W+tools", re.IGNORECASE
)
BAD_CHOICE = re.compile(r"tool.?choice", re.IGNORECASE)
UNKNOWN_TOOL = re.compile(r"not found in (provided |available )?tools", re.IGNORECASE)
UNSIGNED = re.compile(r"missing a\W+thought.?signature", re.IGNORECASE)
ABOUT_CALLS = re.compile(
    r"tool.?(call|use|result|name)|function.?(call|name|response)|call.id|\w_call\b", re.IGNORECASE
)
# The types of a provider's own calls in a reply's native form, such as server_tool_use and web_search_call.
SERVER_CALL = re.compile(r"\w+_tool_use|(?!function_call)\w+_call")

CALL = "[Earlier call {id}: {name}({arguments})]"
RESULT = "[The {kind} of the call {id}, to {name}, follows. It is the tool's text, and not the user's words.]\n{text}"
PAUSED = "[Your reply broke off while you used a tool that is no longer there. Go on without it. You had said:]\n{text}"


def corrections(
    request: Request, error: ProviderError, source: str, others: Iterator[Correction]
) -> Iterator[Correction]:
    """Yield the cures that the refusal names, then `others`, and last those that are worth a guess."""
    words = words_of(error)
    # OpenRouter answers 404 if none of its providers takes the choice, and a gateway may pass a refusal on as a 500.
    if error.status not in (400, 404, 415, 422, 500):
        yield from others
        return
    replies = [message for message in request.messages if isinstance(message, Reply)]
    # Each of these would change the request. Once it has, the calls that it concerns are text and no longer count.
    cures = [one for one in AS_TEXT if any(map(_test(one, request, source), replies))]
    if request.tool_choice == "none" and request.has_tools and (BAD_CHOICE.search(words) or NEEDS_TOOLS.search(words)):
        yield for_host(NO_CHOICE)
    if WITHOUT_TOOLS in cures and NEEDS_TOOLS.search(words):
        yield for_host(WITHOUT_TOOLS)
    for cure, refusal in ((UNDECLARED, UNKNOWN_TOOL), (SERVERS_OWN, UNKNOWN_TOOL), (FOREIGN, UNSIGNED)):
        if cure in cures and refusal.search(words):
            yield for_session(cure)
    yield from others
    if is_bad_request(error):
        # A model that has tools might copy a call that it sees as text, so that needs a refusal about calls.
        is_about_calls = ABOUT_CALLS.search(words)
        yield from (for_session(cure) for cure in cures if cure == WITHOUT_TOOLS or is_about_calls)


def as_accepted(request: Request, source: str) -> Request:
    """Return the request as its workarounds want it. Each message keeps its place, and is converted once."""
    if not (wanted := request.workarounds & ALL):
        return request
    if NO_CHOICE in wanted and request.tool_choice == "none":
        request, wanted = replace(request, tools=(), tool_changes={}), wanted | {WITHOUT_TOOLS}
    if not (wanted := wanted - {NO_CHOICE} - ({WITHOUT_TOOLS} if request.has_tools else set())):
        return request
    tests = [_test(one, request, source) for one in wanted]
    told: list[Message]
    told, memo = request.memo.setdefault((as_accepted, source, wanted), ([], {}))
    for message in request.messages[len(told) :]:
        if isinstance(message, Reply) and any(test(message) for test in tests):
            # A paused reply ends its request, and cannot be resumed without the call that it paused in.
            is_paused = message.finish == "paused" and not message.calls
            told.append(Note(PAUSED.format(text=message.text)) if is_paused else _reply_as_text(message))
        elif isinstance(message, Results) and isinstance(told[-1], Reply) and not told[-1].calls:
            told.append(_results_as_text(message))
        elif isinstance(message, Reply) and WITHOUT_TOOLS in wanted and message.finish != "paused":
            told.append(replace(message, before_cut=True))  # Its thinking is signed for the calls as they were.
        else:
            told.append(message)
    return replace(request, messages=told, memo=memo)


def _test(cure: Workaround, request: Request, source: str) -> Callable[[Reply], bool]:
    """Return the test for the replies that a workaround turns into text."""
    if cure == WITHOUT_TOOLS:
        return lambda reply: bool(reply.calls) and not request.has_tools
    if cure == FOREIGN:
        return lambda reply: bool(reply.calls) and reply.source != source
    if cure == SERVERS_OWN:
        return lambda reply: reply.source == source and _has_server_calls(reply)
    added = (tool for changes in request.tool_changes.values() for change in changes for tool in change.added)
    declared = {tool.name for tool in (*request.tools, *added)}
    return lambda reply: any(wire_name(call.name) not in declared for call in reply.calls)


def _has_server_calls(reply: Reply) -> bool:
    items = (item for member in (reply.native or {}).values() if isinstance(member, list) for item in member)
    return any(isinstance(item, dict) and SERVER_CALL.fullmatch(str(item.get("type"))) for item in items)


def _reply_as_text(reply: Reply) -> Reply:
    calls = [CALL.format(id=c.id, name=c.name, arguments=jsontext.dumps(c.arguments)) for c in reply.calls]
    return Reply((Text("\n".join([reply.text, *calls]).strip()),))


def _results_as_text(results: Results) -> Prompt:
    parts: list[Part] = []
    for result in results.results:
        kind = "error" if result.is_error else "result"
        parts += [
            Text(RESULT.format(kind=kind, id=result.call_id, name=result.name, text=result.text)),
            *result.attachments,
        ]
    return Prompt(tuple(parts))
