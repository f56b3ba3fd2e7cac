"""Find the recorded exchanges in a git directory: VCR cassettes (pydantic-ai) and fixtures (Vercel's AI SDK)."""

import gzip
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from urllib.parse import urlsplit

import yaml

ROUTES = {"/v1/messages": "anthropic", "/responses": "openai", "/chat/completions": "openai-chat"}
CASSETTE = re.compile(r".*/cassettes/.*\.yaml")
FIXTURE = re.compile(r"packages/(?P<package>[\w-]+)/src/(?!completion).*__fixtures__/.*\.(json|sse|chunks\.txt)")
# These files were written to be malformed, and no service sent them.
INVENTED = (
    "duplicate-message-start",
    "spliced-message-start",
    "parallel-tool-call-wrapper",
    "test_invalid_response.",
    "test_text_response.",
)
# A reply's first JSON value shows its wire by one of these members.
MARKS = {
    ("type", "message"): "anthropic",
    ("type", "message_start"): "anthropic",
    ("type", "response.created"): "openai",
    ("object", "response"): "openai",
    ("event_type", "interaction.created"): "gemini",
    ("object", "interaction"): "gemini",
}


@dataclass
class Recording:
    name: str
    host: str  # This is a cassette's host name, or the package that holds a fixture.
    wire: str
    response: str
    status: int = 200
    request: dict = field(default_factory=dict)
    # These messages were added by the conversation's next request, which the host accepted.
    accepted_next: list[dict] = field(default_factory=list)

    @property
    def is_stream(self) -> bool:
        return self.response.lstrip()[:1] not in ("{", "[")

    @property
    def values(self) -> list:
        """The response's JSON: one value, or one for each event."""
        texts = re.findall(r"^data: ?(\{.*)", self.response, re.MULTILINE) if self.is_stream else [self.response]
        return list(map(json.loads, texts))


def messages_in(request: dict) -> list[dict]:
    listed = request.get("messages", request.get("input"))
    return listed if isinstance(listed, list) else []


def read(git_dir: str) -> Iterator[Recording]:
    for path, text in _files(git_dir):
        if fixture := FIXTURE.fullmatch(path):
            yield from _fixture(path, fixture["package"], text)
        elif any(route in text for route in ROUTES):
            yield from _cassette(path, text)


def _files(git_dir: str) -> Iterator[tuple[str, str]]:
    git = ("git", f"--git-dir={git_dir}")
    listing = subprocess.run([*git, "ls-tree", "-r", "-z", "HEAD"], capture_output=True, text=True, check=True)
    with subprocess.Popen([*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as objects:
        for blob, path in re.findall(r"blob (\w+)\t([^\0]+)", listing.stdout):
            if not (CASSETTE.fullmatch(path) or FIXTURE.fullmatch(path)) or any(name in path for name in INVENTED):
                continue
            objects.stdin.write(f"{blob}\n".encode())
            objects.stdin.flush()
            # A partial clone answers "missing" for the files that it left out.
            if header := re.fullmatch(rb"\w+ blob (\d+)\n", objects.stdout.readline()):
                yield path, objects.stdout.read(int(header[1]) + 1).decode()


def _cassette(path: str, text: str) -> Iterator[Recording]:
    exchanges = yaml.load(text, yaml.CSafeLoader).get("interactions") or []
    found = [one for at, exchange in enumerate(exchanges) if (one := _exchange(f"{path}#{at}", exchange))]
    for one, later in pairwise(found):
        old, new = messages_in(one.request), messages_in(later.request)
        is_same_model = one.host == later.host and one.request.get("model") == later.request.get("model")
        if is_same_model and later.status == 200 and old and new[: len(old)] == old:
            one.accepted_next = new[len(old) :]
    yield from found


def _exchange(name: str, exchange: dict) -> Recording | None:
    asked, answered = exchange["request"], exchange["response"]
    address = urlsplit(asked["uri"])
    wires = [wire for route, wire in ROUTES.items() if address.path.endswith(route)]
    if not wires or asked["method"] != "POST" or not (response := _payload(answered)):
        return None
    request = json.loads(_payload(asked) or "{}")
    if request.get("background"):  # The response is only a job to poll, which toolring never asks for.
        return None
    status = answered.get("status_code") or answered["status"]["code"]
    return Recording(name, address.hostname, wires[0], response, status, request)


def _payload(message: dict) -> str:
    match message:
        case {"parsed_body": value}:
            return json.dumps(value)
        case {"body": {"string": data}} | {"body": str(data) | bytes(data)} | {"content": data} if data:
            if isinstance(data, str):
                return data
            return (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode(errors="replace")
    return ""


def _fixture(path: str, package: str, text: str) -> Iterator[Recording]:
    if path.endswith(".sse"):
        yield Recording(path, package, "openai-chat", text)
    elif path.endswith(".json"):
        if wire := _wire(json.loads(text)):
            yield Recording(path, package, wire, text)
    elif (events := list(map(json.loads, re.findall(r"^\{.*", text, re.MULTILINE)))) and (wire := _wire(events[0])):
        streams: list[list[str]] = []  # One file may hold several replies in a row.
        for event in events:
            if not streams or event.get("type") in ("message_start", "response.created"):
                streams.append([])
            label = f"event: {event.get('type')}\n" if wire in ("anthropic", "openai") else ""
            streams[-1].append(f"{label}data: {json.dumps(event)}\n\n")
        end = "data: [DONE]\n\n" if wire == "openai-chat" else ""
        for at, stream in enumerate(streams):
            yield Recording(f"{path}#{at}", package, wire, "".join(stream) + end)


def _wire(value: object) -> str | None:
    if not isinstance(value, dict):
        return None
    marked = [wire for (key, mark), wire in MARKS.items() if value.get(key) == mark]
    return marked[0] if marked else "openai-chat" if "choices" in value else None
