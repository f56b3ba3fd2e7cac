"""One turn of a guided model: where it is in the request, and what that rules out."""

import contextlib
import re
from collections.abc import Container
from dataclasses import replace

from ..._util.jsontext import Json, dumps, loads
from ...messages import Call, ToolResult, ToolSpec
from ...schema.simplified import simplify
from . import cues, english
from .english import mentions, stems

LONGEST_NEED = 60
LONGEST_QUOTE = 1000
LOOKING = re.compile(
    rf"(?:{english.LOOK}|query|grep|measure|lookup|report|return|say)s?\b|.* (info|status|search|lookup)$"
)
CHANGING = re.compile(rf"(?:{english.CHANGE})\b")
# A description such as "The fees of a boat", which names a value and no deed.
VALUE = re.compile(rf"(the|how|what|whether|current|latest|\w+'s) (?!.*\b(tool|function|(?:{english.CHANGE})s)\b)")
KEY_NAME = re.compile(r"(^|_)(id|ID|no|number|code|sku|isbn|ref|reference|tag|source|path)$|[a-z]I[dD]$")
KNOWS_ALL = re.compile(r"(?i)web|wiki|internet|google|encyclop|knowledge|dictionar|documentation|faq")
ADDRESS = re.compile(r"\S+@\S+")
DATE = re.compile(r"(\d{4})-\d\d-\d\d")
DAY_WORDS = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|\w+day|tomorrow|tonight|next|last|now)")


def _verbs(tool: ToolSpec) -> tuple[str, str]:
    """Its name as words, and its description."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", tool.name.rpartition("__")[2])
    return name.lower(), tool.description.lower()


class Turn:
    def __init__(self, asked: str, tools: list[ToolSpec], writing: Container[str], told: list[str]) -> None:
        """`told` is everything so far that the model did not make up itself, starting with the system prompt."""
        self.asked, self.tools = asked.strip(), tools
        self._writing, self._told = writing, told
        self._orders = english.orders_in(self.asked)
        self._also = english.also_in(self._orders[0])
        self.steps: list[tuple[Call, ToolResult]] = []

    def opening(self) -> str:
        return f"Request: {self.asked}" + f"\nFirst: {self._orders[0]}" * (len(self._orders) > 1)

    def need(self) -> Json:
        """The schema of a few words before the first call, which are what makes a model think of a tool at all."""
        is_first_part = len(self._orders) > 1 and len(self._orders[0]) <= 2 * LONGEST_NEED
        return {"const": self._orders[0]} if is_first_part else {"type": "string", "maxLength": LONGEST_NEED}

    def hear(self, call: Call, result: ToolResult) -> str:
        """Note a step, and word its result. A small model loses its place, so it is told which part is next."""
        self.steps.append((call, result))
        order = self._orders[0] if self._orders else ""
        text = f"Result of {call.name}:\n{result.text}"
        if result.is_error:
            text = f"Error from {call.name}:\n{result.text}"
        if CHANGING.match(order.lower()) and self._only_looked(call) and call.name not in cues.wanted(order):
            return f"{text}\n\nNext: {order}"
        if result.is_error:
            return text
        while self._also:
            also = self._also.pop(0)
            if self._is_left(also, order.partition(also)[0]):
                return f"{text}\n\nNext: the same for {also}"
        self._orders = self._orders[1:]
        if self._orders:
            self._also = english.also_in(self._orders[0])
            return f"{text}\n\nNext: {self._orders[0]}"
        is_quotable = ("\n" in result.text.strip() or call.name == "read_file") and len(result.text) < LONGEST_QUOTE
        if english.SHOWING.match(order) and call.name not in cues.WANTED and is_quotable:
            return f"{text}\n\nCopy these lines into the answer."  # Left alone, it retells them.
        # Else it answers only the last part. One sum is better left alone: reminded, the model works it out again.
        is_question = self.asked.endswith("?") and call.name not in cues.WANTED
        has_parts = sum(name in cues.WANTED for name in self._done()) > 1
        return f"{text}\n\nRequest: {self.asked}" if (is_question or has_parts) and len(self.asked) < 200 else text

    def _is_left(self, part: str, earlier: str) -> bool:
        """Whether no step has dealt with this part. A name, a number or a file says more than its other words."""
        steps = (f"{dumps(list(call.arguments.values()))} {result.text}" for call, result in self.steps)
        seen, words = stems(" ".join(steps)), stems(part) - stems(earlier)
        names = words & stems(" ".join(re.findall(r"^[A-Z][a-z]+", part)))
        return bool(words) and seen.isdisjoint(names or {word for word in words if not word.isalpha()} or words)

    def _only_looked(self, call: Call) -> bool:
        changing = [tool.name for tool in self.tools if self.changes(tool)]
        return bool(changing) and any(tool.name == call.name and self.looks(tool) for tool in self.tools)

    def changes(self, tool: ToolSpec) -> bool:
        name, description = _verbs(tool)
        return tool.name in self._writing or bool(CHANGING.match(name) and not LOOKING.match(description))

    def looks(self, tool: ToolSpec) -> bool:
        """Whether it is safe to insist on, as far as its words tell."""
        name, description = _verbs(tool)
        says_so = LOOKING.match(name) or LOOKING.match(description) or VALUE.match(description)
        does_more = re.search(" (and|or) ", name)
        return not self.changes(tool) and bool((says_so and not does_more) or tool.name in cues.WANTED)

    def may_need_no_tool(self) -> bool:
        """Whether nothing in the request or the system prompt points to a tool."""
        words = " ".join(f"{tool.name} {tool.description}" for tool in self.tools)
        if not self.tools or KNOWS_ALL.search(words) or any(tool.name in self._told[0] for tool in self.tools):
            return False
        if CHANGING.match(self.asked.lower()) or cues.wanted(self.asked) or not english.is_general(self.asked):
            return False
        return stems(self.asked).isdisjoint(stems(words)) or bool(english.EXPLAIN.search(self.asked))

    def choices(self) -> tuple[list[ToolSpec], bool]:
        """The tools that may be called now, and whether an answer will do."""
        said = f"{self.asked}\n{self.steps[-1][1].text}" if self.steps else self.asked
        offered = [tool for tool in self.tools if tool.name in self._told[0] or self._is_called_for(tool)]
        tools = [self._narrowed(cues.narrowed(tool, said)) for tool in offered]
        due = self._due([tool for tool in tools if self.looks(tool)]) if self.steps else []
        return due or tools, not due

    def _narrowed(self, tool: ToolSpec) -> ToolSpec:
        """The tool, with the arguments settled that the request leaves no doubt about."""
        schema = simplify(tool.schema)
        properties, required = dict(schema.get("properties", {})), list(schema.get("required", []))
        if not properties or not english.is_plain(self.asked):
            return tool
        wants_one = not english.SEVERAL.search(re.split(r"[.?!]\s+", self.asked)[-1])
        for name, child in properties.items():
            if name not in required and any(mentions(self.asked, str(value)) for value in child.get("enum", ())):
                required.append(name)
            if wants_one and KEY_NAME.search(name) and len(named := self._rows_named(name)) == 1:
                properties[name] = {"const": named[0]}
        return replace(tool, schema=tool.schema | {"properties": properties, "required": required})

    def _rows_named(self, key: str) -> list[object]:
        """In the latest list of rows with this key, its value in each row that the request alone has a word of."""
        for _, result in reversed(self.steps):
            with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
                rows = loads(result.text)
                if isinstance(rows, dict):
                    rows = next((value for value in rows.values() if isinstance(value, list)), ())
                if words := [(row[key], stems(dumps(list(row.values())))) for row in rows]:
                    asked = stems(self.asked) - set.intersection(*(own for _, own in words))
                    return [value for value, own in words if own & asked]
        return []

    def _due(self, looking: list[ToolSpec]) -> list[ToolSpec]:
        """What to look up before answering. Nothing forces a change."""
        *before, (_, last) = self.steps
        if last.is_error:
            untried = [tool for tool in looking if all(tool.name != call.name for call, _ in self.steps)]
            if named := [tool for tool in untried if tool.name in last.text]:
                return named
            failed_before = any(result.is_error for _, result in before)
            return [] if failed_before else [tool for tool in untried if tool.name not in cues.WANTED]
        unused = [tool for tool in looking if tool.name not in self._done()]
        wanted = cues.wanted(self._orders[0] if self._orders else self.asked)
        is_question = english.only_asks(self.asked) and not self._orders
        fed = [tool for tool in looking if is_question and self._is_fed(tool)]
        if len(fed) == 1 and fed[0].name == "read_file":
            path = {"properties": {"path": {"const": last.text.strip()}}}
            fed = [replace(fed[0], schema=fed[0].schema | path)] if fed[0].schema.get("required") == ["path"] else fed
        return [tool for tool in unused if tool.name in wanted] or fed

    def _done(self) -> list[str]:
        return [call.name for call, result in self.steps if not result.is_error]

    def _is_called_for(self, tool: ToolSpec) -> bool:
        """Left to itself, a small model goes on through the list once it has done what was asked."""
        changes = self.changes(tool)
        if changes and english.only_asks(self.asked):
            return False
        done, wanted = self._done(), cues.wanted(self.asked)
        if tool.name == "current_time" and not self.steps and self._asks_the_time_of_something():
            return False
        if tool.name in cues.BUILT_IN:
            if self._orders and cues.only_creates(self._orders[0]):
                return tool.name in ("write_file", "append_file")
            if wanted and wanted <= set(done) and not (self._orders or changes):  # It would convert the result back.
                return tool.name in wanted and bool(english.SEVERAL.search(self.asked))
        if not done or self._orders or not english.ENGLISH.search(self.asked) or tool.name in self.steps[-1][1].text:
            return True
        if any(self.changes(other) for other in self.tools if other.name in done):
            others = stems(" ".join(_verbs(other)[0] for other in self.tools if other.name in done))
            is_named = tool.name in done or not stems(self.asked).isdisjoint(stems(_verbs(tool)[0]) - others)
            return is_named and bool(english.SEVERAL.search(self.asked))
        is_related = not stems(self.asked).isdisjoint(stems(f"{tool.name} {tool.description}"))
        return changes or is_related or tool.name in (*done, *cues.BUILT_IN) or self._is_fed(tool)

    def _asks_the_time_of_something(self) -> bool:
        """As in "What time is the train?", which the clock cannot answer."""
        own = " ".join(f"{tool.name} {tool.description}" for tool in self.tools if tool.name not in cues.BUILT_IN)
        is_related = not (stems(self.asked) - stems("time")).isdisjoint(stems(own))
        return is_related and mentions(self.asked, "time") and not cues.wanted(self.asked)

    def _is_fed(self, tool: ToolSpec) -> bool:
        """Whether the last result has a field for something that the tool needs."""
        call, result = self.steps[-1]
        if tool.name == "read_file":
            return bool(re.fullmatch(cues.FILE_NAME, result.text.strip()))
        needs = set(tool.schema.get("required", [])) - call.arguments.keys()
        return tool.name not in self._done() and any(f'"{name}":' in result.text for name in needs)

    def repeats(self, call: Call) -> bool:
        """The same call again. After a change it is fair to look again, and after a success to retry what failed."""
        changing = {tool.name for tool in self.tools if not self.looks(tool)}
        for age, (earlier, result) in enumerate(reversed(self.steps)):
            if (earlier.name, earlier.arguments) == (call.name, call.arguments):
                since = self.steps[len(self.steps) - age :]
                if result.is_error:
                    return all(later.is_error for _, later in since)
                return call.name in changing or changing.isdisjoint(later.name for later, _ in since)
        return False

    def _parameters(self, call: Call) -> tuple[Json, list[str]]:
        schema = next((simplify(tool.schema) for tool in self.tools if tool.name == call.name), {})
        return schema.get("properties", {}), schema.get("required", [])

    def without_filler(self, call: Call) -> Call:
        """A small model fills in every optional number and choice. One that nobody mentioned is left out."""
        (properties, required), told = self._parameters(call), "\n".join(self._told)

        def is_filler(name: str, value: object) -> bool:
            if isinstance(value, str) and properties.get(name, {}).get("enum"):
                return not mentions(told, value) and stems(value).isdisjoint(stems(told))
            return value == "" or (type(value) in (int, float) and not mentions(told, value))

        arguments = {n: value for n, value in call.arguments.items() if n in required or not is_filler(n, value)}
        return replace(call, arguments=arguments) if english.ENGLISH.search(self.asked) else call

    def invented(self, call: Call) -> str | None:
        """The name of a required argument that the model cannot know, and has made up."""
        (properties, required), told = self._parameters(call), "\n".join(self._told)
        for name in required:
            value = call.arguments.get(name)
            if type(value) not in (str, int, float) or properties.get(name, {}).get("enum") or mentions(told, value):
                continue
            if name in ("path", "source"):  # A new file needs a new name, and a listing gives names without folders.
                if call.name != "write_file" and not mentions(told, str(value).rpartition("/")[2]):
                    return name
            elif KEY_NAME.search(name) or ADDRESS.fullmatch(str(value)):
                return name
            elif not english.ENGLISH.search(self.asked):
                continue
            elif isinstance(value, str):
                if (date := DATE.match(value)) and date[1] not in told and not DAY_WORDS.search(told.lower()):
                    return name
            elif value not in (0, 1) and not english.NUMBER.search(told):
                return name
        return None
