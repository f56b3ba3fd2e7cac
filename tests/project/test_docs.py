"""Runs the examples of README.md and docs/*.md, compares what they print, and follows the pages' relative links.

Examples
- A page's ```python blocks run in order, in one namespace. Top-level `await` works. The working folder is new, and
  holds a copy of examples/.
- The ```text block right after a ```python block, with no words between, is what that block prints. A block with no
  such ```text block must print nothing.
- In a ```console block each `$ toolring ...` line is run, with no shell, and the lines below it are its standard
  output. ```sh blocks are not run.
- In output, `...` stands for any text, such as an id or a time. Spaces at the ends of lines do not count.
- A block of any language whose first line is a file's name, such as `# tools.py`, is also saved as that file.
- A block whose first line is `# needs: ...` is not run, though Python is compiled. Use it for a server or a download.

The model
`anthropic:`, `openai:`, `openai-chat:` and `gemini:` lead to a scripted model, as does a command with no `-m`.
If docs/NAME.md needs its own replies, they stand in tests/project/replies/NAME.py (README.py for the README):

    from scripted import Call

    REPLIES = {
        "umbrella in Paris": [Call("get_weather", {"city": "Paris"}), "Yes, take one."],
        "How warm": [{"degrees": 18}],
    }

A key is a part of a prompt, and its list has the replies that follow that prompt, in order. A reply is text, a `Call`,
a list of calls, a dict (sent as JSON text), a `scripted.Reply`, or a function from the `scripted.Request` to one of
those. A key that no prompt holds fails the test. To any other prompt the model replies with one call to the first
tool that is offered, with the required arguments made from its schema, and then with "Here is the answer."
"""

import ast
import asyncio
import inspect
import json
import re
import runpy
import shlex
import shutil
import sys
import textwrap
import types
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

import pytest
from cli_driver import toolring
from paths import ROOT
from scripted import Call, Reply
from scripted.script import text_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)(`{3,})(\w*)[^\n]*\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)
FORMATS = {"date": "2026-01-15", "date-time": "2026-01-15T09:00:00Z", "time": "09:00:00", "uri": "https://example.com"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def sample(schema, root):
    """A value that fits the schema."""
    if "$ref" in schema:
        return sample(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "const" in schema:
        return schema["const"]
    if choices := schema.get("examples") or schema.get("enum"):
        return choices[0]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return sample(branches[0], root)
    match schema.get("type"):
        case "object":
            return {name: sample(schema["properties"][name], root) for name in schema.get("required", ())}
        case "array":
            items = schema.get("prefixItems") or [schema.get("items", {})] * schema.get("minItems", 1)
            return [sample(item, root) for item in items]
        case "integer" | "number":
            return schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
        case "boolean":
            return True
    return FORMATS.get(schema.get("format"), "Paris")


def generic_model(request):
    if request.results or not request.tools:
        return Reply("Here is the answer.")
    name, schema = next(iter(request.tools.items()))
    return Reply(calls=[Call(name, sample(schema, schema))])


class PageModel:
    """Plays a page's replies. It finds its place from the request alone, so conversations may run side by side."""

    def __init__(self, replies):
        self.replies, self.unused = replies, set(replies)

    def __call__(self, request):
        given = 0
        for from_model, messages in groupby(reversed(request.messages), lambda m: m["role"] == "assistant"):
            given += from_model
            if prompt := "".join(text_of(message) for message in messages if message["role"] == "user"):
                key = max((key for key in self.replies if key in prompt), key=len, default=None)
                if key is None:
                    break
                self.unused.discard(key)
                assert given < len(self.replies[key]), f"{key!r} needs one more reply, to {request.results}"
                return as_reply(self.replies[key][given], request)
        return generic_model(request)


def as_reply(given, request):
    match given:
        case str():
            return Reply(given)
        case dict():
            return Reply(json.dumps(given))
        case Call():
            return Reply(calls=[given])
        case list():
            return Reply(calls=given)
    return as_reply(given(request), request) if callable(given) else given


def lead_providers_to(script, serve, monkeypatch):
    claude, chat, responses, gemini = (serve(script, wire) for wire in ("anthropic", "openai-chat", "openai", "gemini"))
    answer_chat = chat.answer  # One variable holds the address of both of OpenAI's APIs.
    chat.answer = lambda path, *rest: (responses.answer if "/responses" in path else answer_chat)(path, *rest)
    for name, value in (claude.env | chat.env | gemini.env).items():
        monkeypatch.setenv(name, value)


def assert_shown(printed, shown, place):
    printed, shown = ("\n".join(map(str.rstrip, text.splitlines())).strip("\n") for text in (printed, shown))
    if not re.fullmatch(".*?".join(map(re.escape, shown.split("..."))), printed, re.DOTALL):
        pytest.fail(f"{place} prints:\n{printed}\n\nThe page shows:\n{shown}", pytrace=False)


def output_after(fence):
    after = FENCE.search(fence.string, fence.end())
    follows = after and after[3] == "text" and not fence.string[fence.end() : after.start()].strip()
    return textwrap.dedent(after[4]) if follows else ""


def run_commands(block, place):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", ""), re.MULTILINE):
        program, *arguments = shlex.split(command, comments=True)
        assert program == "toolring", f"{place}: put other programs in a ```sh block"
        ended = toolring(*arguments)
        assert ended.status == 0 or ended.out, f"{place}: {ended.err}"
        assert_shown(ended.out, shown, f"{place}: {command}")


@each_page
def test_examples_print_what_the_page_shows(page, serve, monkeypatch, tmp_path, capsys):
    replies = Path(__file__).with_name("replies") / f"{page.stem}.py"
    model = PageModel(runpy.run_path(str(replies))["REPLIES"] if replies.exists() else {})
    lead_providers_to(model, serve, monkeypatch)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        language, source, line = fence[3], textwrap.dedent(fence[4]), text.count("\n", 0, fence.start(4))
        place, runs = f"{page.name}:{line}", not source.startswith("# needs:")
        if file := re.match(r"# (\w+\.\w+)\n", source):
            Path(file[1]).write_text(source, encoding="utf-8")
            monkeypatch.delitem(sys.modules, Path(file[1]).stem, raising=False)  # Another page may use that name.
        if language == "console" and runs:
            run_commands(source, place)
        if language == "python":
            # With the empty lines, a traceback shows the page's own line.
            code = compile("\n" * line + source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if runs:
                if inspect.iscoroutine(rest := eval(code, vars(module))):
                    asyncio.run(rest)
                assert_shown(capsys.readouterr().out, output_after(fence), place)
    assert model.unused == set()


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if ":" not in path and (not target.exists() or (anchor and lacks_anchor(target, anchor))):
            broken.append(link)
    assert broken == []


def lacks_anchor(target, anchor):
    return target.suffix == ".md" and anchor not in anchors(target)
