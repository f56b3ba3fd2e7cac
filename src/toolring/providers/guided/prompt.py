"""What a guided model reads: worked examples, every tool, and the conversation as plain text.

Calls and results are written as text, because the chat templates of many small models leave them out.
"""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence

from ..._util.jsontext import Json
from ...messages import Message, Note, Prompt, Reply, Results, Text, ToolSpec, without_images
from ...schema.simplified import properties_of, simplify
from ..base import Request
from .advice import Adviser, Outcome
from .calls import write_calls
from .examples import EXAMPLES, READING

# This marks a guided reply, whose native form holds its plan, its language and the tools that it took for reads.
SOURCE = "guided"
SYSTEM = (
    "You help the user, with the tools listed last. "
    'Reply with one JSON object: a short plan in English, and then "calls" or the "answer".\n'
    'For each call, say whether it only "reads" or "changes" something, and how many "times" to run it with the very '
    "same arguments. Never guess an id: look it up first. Leave out optional arguments that were not asked for.\n"
    "Nothing is done until you call its tool. "
    "Answer in the user's language, once every part is done or if no tool is needed."
)
# A small model is apt to name the examples' tools in its plans.
AFTER_EXAMPLES = "Those were examples, and their tools are gone. From now on, use only the tools below."
# Without this, a small model says that something is not in a result of which it sees only a part. Unless the tool is
# named, the model may look for one among those of the examples.
AFTER_PARTIAL = "(Some results are shown only in part. If the request is about them, search for its subject with {}.)"
# The loop's own tool follows this, away from the other tools. Among them, a small model takes it for a web search.
BEFORE_READER = "One more tool is only for a result that is shown in part."

Line = tuple[bool, str]  # A line is its text, preceded by whether the model is the speaker.


def system_prompt(request: Request) -> str | None:
    if not request.tools:
        return request.system
    return "\n".join([SYSTEM, *_reader_lines(request)])


def _reader_lines(request: Request) -> list[str]:
    return [f"{BEFORE_READER}\n- {_tool_line(tool)}" for tool in request.tools if tool.name == request.result_reader]


def conversation(request: Request) -> list[Message]:
    """Return the request as alternating prompts and replies, which some chat templates require.

    Earlier lines never change, so that the server's prompt cache stays valid.
    """
    lines = [*(_examples() if request.tools else ()), *_setting(request), *_history(request)]
    messages: list[Message] = []
    for by_model, group in itertools.groupby(lines, lambda line: line[0]):
        parts = (Text("\n\n".join(text for _, text in group)),)
        messages.append(Reply(parts) if by_model else Prompt(parts))
    return messages


def _examples() -> Iterator[Line]:
    for example in EXAMPLES:
        if example.tools:
            yield False, _listing(example.tools)
        yield False, _request_line(example.request)
        if example.searches_with:
            yield False, AFTER_PARTIAL.format(example.searches_with)
        adviser = Adviser(example.request)
        for step in example.steps:
            calls = write_calls(((name, arguments) for name, arguments, _ in step.calls), READING)
            yield True, _json({"plan": step.plan, "calls": calls})
            outcomes = [Outcome(name, _json(arguments), text, step.failed) for name, arguments, text in step.calls]
            yield from _step_lines(outcomes, adviser)
        yield True, _answer_line(example.last_plan, example.language, example.answer)


def _setting(request: Request) -> Iterator[Line]:
    if request.tools:
        yield False, AFTER_EXAMPLES
        yield False, _listing(_tool_line(tool) for tool in request.tools if tool.name != request.result_reader)
        if request.system:
            yield False, f"Instructions: {request.system}"
    if request.output:
        output = simplify(request.output)
        yield False, f"The answer has this form: {_type_of(output)}{''.join(_descriptions(output, 'answer'))}"


def _history(request: Request) -> Iterator[Line]:
    has_partial, adviser = False, Adviser("")
    arguments: dict[str, str] = {}
    for message in map(without_images, request.messages):
        if not has_partial and _leaves_results_out(message, request):
            has_partial = True
            yield from ((False, line) for line in _reader_lines(request))
        match message:
            case Prompt():
                adviser = Adviser(message.text)
                yield False, _request_line(message.text) if request.tools else message.text
                if has_partial and _reader_lines(request):
                    yield False, AFTER_PARTIAL.format(request.result_reader)
            case Note():
                yield False, message.text
            case Reply():
                written = (message.source == SOURCE and message.native) or {}
                if message.calls:
                    arguments = {call.id: _json(call.arguments) for call in message.calls}
                    made = ((call.name, call.arguments) for call in message.calls)
                    calls = write_calls(made, written.get("reading", ()))
                    yield True, _json({"plan": written.get("plan", message.text), "calls": calls})
                elif message.text:
                    answer = json.loads(message.text) if _is_json(request, message.text) else message.text
                    line = _answer_line(written.get("plan", ""), written.get("language"), answer)
                    yield True, line if request.tools else message.text
            case Results():
                outcomes = [
                    Outcome(result.name, arguments.get(result.call_id, ""), result.text, result.is_error)
                    for result in message.results
                ]
                yield from _step_lines(outcomes, adviser if request.tools else None)


def _answer_line(plan: str, language: str | None, answer: object) -> str:
    return _json({"plan": plan, **({"answer_language": language} if language else {}), "answer": answer})


def _leaves_results_out(message: Message, request: Request) -> bool:
    if isinstance(message, Note):  # A summary that stands in for results says which tool opens them.
        return bool(request.result_reader and request.result_reader in message.text)
    return isinstance(message, Results) and message.is_partial


def _step_lines(step: Sequence[Outcome], adviser: Adviser | None) -> Iterator[Line]:
    for outcome in step:
        yield False, f"{'Error from' if outcome.is_error else 'Result of'} {outcome.name}:\n{outcome.text}"
    if adviser:
        yield False, adviser.after(step)


def _is_json(request: Request, text: str) -> bool:
    try:
        return bool(request.output) and json.loads(text) is not None
    except ValueError:
        return False


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _request_line(text: str) -> str:
    return f"Request: {text}"


def _listing(lines: Iterable[str]) -> str:
    return "Tools:" + "".join(f"\n- {line}" for line in lines)


def _tool_line(tool: ToolSpec) -> str:
    """Write a tool as a signature with all its descriptions, which takes about half the tokens of its JSON Schema.

    Optional parameters are listed below the signature, because a small model fills in all that it finds within it.
    """
    schema = simplify(tool.schema)
    parameters, required = properties_of(schema), _always_required(schema)
    needed = {name: child for name, child in parameters.items() if name in required}
    signature = schema | {"properties": needed, "required": list(needed), "anyOf": []}
    lines = [f"{tool.name}({_fields(signature)}): {tool.description.strip()}", *_descriptions(signature, "")]
    for name, child in parameters.items():
        if name not in needed:
            lines.append(f"\n  optional {name}: {_type_of(child)}. {child.get('description', '')}".rstrip())
            lines += _descriptions(child | {"description": ""}, name)
    shown = "".join(lines)
    # The choices of a oneOf may say more, of themselves or of a parameter that is listed already.
    more = dict.fromkeys(_descriptions({"anyOf": schema.get("anyOf", [])}, ""))
    return shown + "".join(line for line in more if line.partition(": ")[2] not in shown)


def _always_required(schema: Json) -> set[str]:
    by_choice = [_always_required(choice) for choice in schema.get("anyOf", [])]
    return {*schema.get("required", []), *(set.intersection(*by_choice) if by_choice else ())}


def _fields(schema: Json) -> str:
    required = schema.get("required", [])
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type_of(child)}" for name, child in properties_of(schema).items()
    )


def _type_of(schema: Json) -> str:
    if "enum" in schema:
        return "|".join(map(_json, schema["enum"]))
    if schema.get("properties"):
        return f"{{{_fields(schema)}}}"
    if "anyOf" in schema:
        return "|".join(map(_type_of, schema["anyOf"]))
    if "items" in schema:
        return f"[{_type_of(schema['items'])}]"
    kind = schema.get("type", "any")
    return "|".join(kind) if isinstance(kind, list) else str(kind)


def _descriptions(schema: Json, path: str) -> Iterator[str]:
    """Yield a line for each description in the schema, however deep, after the path of what it describes."""
    if schema.get("description"):
        yield f"\n  {path or 'arguments'}: {schema['description']}"
    for name, child in schema.get("properties", {}).items():
        yield from _descriptions(child, f"{path}.{name}" if path else name)
    if "items" in schema:
        yield from _descriptions(schema["items"], f"{path}[]")
    for choice in schema.get("anyOf", []):
        yield from _descriptions(choice, path)
