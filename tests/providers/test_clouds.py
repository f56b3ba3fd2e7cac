"""Azure, Bedrock and Vertex AI, compared with the official SDKs on a loopback server. All credentials are made up."""

import base64
import json
import socket
import struct
import sys
import zlib
from datetime import datetime
from urllib.parse import quote, unquote

import anthropic
import openai
import pytest
from google import auth, genai
from scripted import Call, Raw, Reply, Server
from scripted.gateways import Gateway

from toolring import Agent, ConfigError, ProviderError
from toolring.providers import connect
from toolring.testing import ScriptedModel, call

CLAUDE = "us.anthropic.claude-sonnet-5-5"
ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"
MESSAGES = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
AWS_SECRET, AWS_TOKEN = "made-up/s3cret+of+aws", "made-up-s3ssion-of-aws"


def frame(payload, **headers):
    """One message of an AWS event stream."""
    pairs = [(f":{name.replace('_', '-')}".encode(), value.encode()) for name, value in headers.items()]
    head = b"".join(bytes([len(name)]) + name + struct.pack("!BH", 7, len(value)) + value for name, value in pairs)
    body = json.dumps(payload).encode()
    prelude = struct.pack("!II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack("!I", zlib.crc32(prelude)) + head + body
    return message + struct.pack("!I", zlib.crc32(message))


class Cloud(Server):
    """Takes a request out of its cloud's envelope, for a scripted model to answer. It also issues Google's tokens."""

    def __init__(self):
        super().__init__()
        self.model, self.received, self.first = None, [], []  # `first` holds raw answers that precede the model's.
        self.tokens, self.token_seconds = 0, 3600

    def respond(self, received):
        if received.path == "/token":
            self.tokens += 1
            token = {"access_token": f"g00gle-made-up-{self.tokens}", "expires_in": self.token_seconds}
            return Raw(json.dumps(token), 200, "application/json")
        self.received.append(received)
        if self.first:
            return self.first.pop(0)
        body, headers = json.loads(received.body), {"x-api-key": "k", "anthropic-version": "2026-10-21"}
        is_binary = received.path.endswith("/invoke-with-response-stream")
        if self.model.wire == "anthropic":
            body = {"model": "claude-sonnet-5-5", "stream": is_binary} | body
            body = {name: value for name, value in body.items() if not name.startswith("anthropic_")}
        route = {"anthropic": "/v1/messages", "openai": "/v1/responses", "gemini": "/v1/interactions"}[self.model.wire]
        headers |= {"authorization": "Bearer k", "x-goog-api-key": "k", "content-type": "application/json"}
        raw = self.model.answer(route, headers, json.dumps(body).encode())
        if not is_binary or raw.status != 200:
            return raw
        events = [line[6:] for line in raw.body.split("\n") if line.startswith("data: ")]
        chunks = [{"bytes": base64.b64encode(event.encode()).decode()} for event in events]
        framed = b"".join(frame(chunk, message_type="event", event_type="chunk") for chunk in chunks)
        return Raw(framed, 200, "application/vnd.amazon.eventstream")

    def assert_alike(self, *headers, members=None):
        """The SDK's request and ours have the same address, these headers, and the same body or `members` of it."""
        theirs, ours = (
            (one.path, one.query, [one.headers.get(name) for name in headers], json.loads(one.body))
            for one in self.received
        )
        assert ours[:3] == theirs[:3]
        assert {name: ours[3].get(name) for name in members or ours[3]} == {
            name: theirs[3].get(name) for name in members or theirs[3]
        }


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """The clouds' libraries have addresses of their own, which a mistake in a test must not reach."""
    look_up = socket.getaddrinfo

    def guarded(host, *args, **options):
        if host != "127.0.0.1":
            pytest.fail(f"The test tried to reach {host}.")
        return look_up(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("NO_PROXY", "*")


@pytest.fixture
def cloud(serve):
    with Cloud() as server:
        server.model = serve(lambda request: Reply("Hello."))
        yield server


@pytest.fixture
def aws(cloud, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-for-the-clouds")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", cloud.url)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDMADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", AWS_SECRET)
    monkeypatch.setenv("AWS_SESSION_TOKEN", AWS_TOKEN)
    return cloud


@pytest.fixture
def google(cloud, monkeypatch, tmp_path):
    login = {"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}
    (path := tmp_path / "login.json").write_text(json.dumps(login | {"quota_project_id": "payer"}))
    monkeypatch.setattr("google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT", f"{cloud.url}/token")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(path))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "shop")
    monkeypatch.setenv("CLOUD_ML_REGION", "europe-west1")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "europe-west4")
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", f"{cloud.url}/v1")
    monkeypatch.setenv("GOOGLE_VERTEX_BASE_URL", cloud.url)
    return cloud


def ask_both(client, prefix, model, stream=True, headers=None):
    answer = client.messages.create(model=model, max_tokens=99, messages=MESSAGES, stream=stream, extra_headers=headers)
    assert "Hello." in (
        "".join(e.delta.text for e in answer if e.type == "content_block_delta") if stream else str(answer)
    )
    agent = Agent(f"{prefix}:{model}", max_tokens=99, cache_control=False, stream=stream, headers=headers)
    assert agent.run("Hi").text == "Hello."


@pytest.mark.parametrize(("model", "stream"), [(CLAUDE, True), (ARN, True), (CLAUDE, False)])
def test_bedrock_sends_and_signs_as_the_sdk_does(aws, monkeypatch, model, stream):
    from anthropic._cloud_clients.aws._auth import get_auth_headers

    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: datetime(2026, 1, 2, 3, 4, 5))
    ask_both(anthropic.AnthropicBedrock(), "bedrock", model, stream, {"anthropic-beta": "one, two"})
    aws.assert_alike("x-amz-date", "x-amz-security-token", "anthropic-beta", "anthropic-version", "x-api-key")
    ours = aws.received[1]
    assert ours.path.startswith(f"/model/{quote(model, safe=':')}/")
    signed = get_auth_headers(
        method="POST",
        url=aws.url + ours.path,
        headers={"content-type": ours.headers["content-type"]},
        data=ours.body,
        service_name="bedrock",
        region="eu-west-1",
        **dict.fromkeys(("aws_access_key", "aws_secret_key", "aws_session_token", "profile")),
    )
    assert ours.headers["authorization"] == signed["Authorization"]


def test_bedrock_takes_a_bearer_key_as_the_sdk_does(aws, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "made-up-b3arer")
    ask_both(anthropic.AnthropicBedrock(), "bedrock", CLAUDE)
    aws.assert_alike("authorization", "x-amz-date", "x-api-key")


def test_bedrock_uses_a_profile_and_masks_its_secret(aws, serve, monkeypatch, tmp_path):
    def leak() -> str:
        return "pr0file-made-up"

    profile = "[profile work]\nregion=us-west-2\naws_access_key_id=AKIDWORK\naws_secret_access_key=pr0file-made-up"
    (path := tmp_path / "config").write_text(profile)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(path))
    monkeypatch.delenv("AWS_REGION")
    aws.model = serve([Reply(calls=[Call("leak", {})]), Reply("Done.")])
    assert Agent(f"bedrock:{CLAUDE}", aws_profile="work", tools=[leak]).run("Go").text == "Done."
    assert aws.model.requests[1].results[0].text == "[key hidden]"
    assert "AKIDWORK" in aws.received[0].headers["authorization"]
    assert "/us-west-2/bedrock/" in aws.received[0].headers["authorization"]


@pytest.mark.parametrize("model", ["anthropic.claude-haiku-4-5-20251001-v1:0", "us.anthropic.claude-sonnet-4-6"])
def test_older_models_on_bedrock_get_the_older_version(aws, model):
    Agent(f"bedrock:{model}").run("Hi")
    assert json.loads(aws.received[0].body)["anthropic_version"] == "bedrock-2023-05-31"


def test_errors_inside_bedrocks_stream_are_retried_by_their_kind(aws, waits):
    def error(name):
        return Raw(frame({"message": "No."}, message_type="exception", exception_type=name))

    whole = error("internalServerException").body
    aws.first = [error("throttlingException"), Raw(whole[:-1] + b"?"), Raw(whole[:20]), error("validationException")]
    with pytest.raises(ProviderError, match=r"validationException: No \(HTTP 400\)"):
        Agent(f"bedrock:{CLAUDE}").run("Hi")
    assert len(aws.received) == 4


def test_a_prompt_too_long_for_bedrock_is_an_overflow(aws):
    aws.first = [Raw('{"message": "Input is too long for requested model."}', 400)] * 3
    with pytest.raises(ProviderError) as raised:
        Agent(f"bedrock:{CLAUDE}").run("Hi")
    assert raised.value.kind == "overflow"


@pytest.mark.parametrize(("model", "stream"), [("claude-sonnet-5-6", False), ("claude-haiku-4-5@20251001", True)])
def test_claude_on_vertex_sends_what_the_sdk_does(google, model, stream):
    ask_both(anthropic.AnthropicVertex(), "vertex", model, stream, {"anthropic-beta": "one"})
    google.assert_alike("anthropic-beta", "anthropic-version", "x-api-key", "x-goog-user-project")
    assert google.received[1].headers["authorization"] == f"Bearer g00gle-made-up-{google.tokens}"


def test_gemini_on_vertex_sends_what_the_sdk_does(google, serve, monkeypatch):
    google.model = serve(lambda request: Reply("Hello."), "gemini")
    client = genai.Client(vertexai=True, project="shop", location="europe-west4", credentials=auth.default()[0])
    steps = [{"type": "user_input", "content": MESSAGES[0]["content"]}]
    assert list(client.interactions.create(model="gemini-4-hydrogen", input=steps, store=False, stream=True))
    monkeypatch.setenv("GOOGLE_API_KEY", "not-for-the-clouds")
    assert Agent("vertex:gemini-4-hydrogen").run("Hi").text == "Hello."
    google.received[0].path = unquote(google.received[0].path)
    google.assert_alike("x-goog-user-project", "x-goog-api-key")
    assert google.received[1].headers["authorization"] == f"Bearer g00gle-made-up-{google.tokens}"


@pytest.mark.parametrize(("seconds", "tokens"), [(3600, 1), (1, 2)])
def test_googles_token_is_masked_and_renewed_only_when_it_expires(google, serve, seconds, tokens):
    def leak() -> str:
        return "g00gle-made-up-1"

    google.model, google.token_seconds = serve([Reply(calls=[Call("leak", {})]), Reply("Done.")]), seconds
    Agent("vertex:claude-sonnet-5-6", tools=[leak]).run("Go")
    assert (google.tokens, google.model.requests[1].results[0].text) == (tokens, "[key hidden]")


@pytest.mark.parametrize("variable", ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", None])
def test_azure_sends_what_the_sdk_does(cloud, serve, monkeypatch, variable):
    cloud.model = serve(lambda request: Reply("Hello."), "openai")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{cloud.url}/")
    monkeypatch.setenv("OPENAI_API_VERSION", "2025-04-01-preview")
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-the-clouds")
    function = None if variable else lambda: "made-up-for-azur3"
    if variable:
        monkeypatch.setenv(variable, "made-up-for-azur3")
    client = openai.AzureOpenAI(azure_ad_token_provider=function)
    items = [{"type": "message", **MESSAGES[0], "content": [{"type": "input_text", "text": "Hi"}]}]
    assert list(client.responses.create(model="mine", input=items, store=False, stream=True))
    assert Agent("azure:mine", api_key=function).run("Hi").text == "Hello."
    cloud.assert_alike("api-key", "authorization", members=("model", "input", "store", "stream"))


@pytest.mark.parametrize(
    ("model", "base_url", "settings", "address"),
    [
        ("azure:x", "https://a.openai.azure.com", {}, "https://a.openai.azure.com/openai/v1"),
        (
            "azure:x",
            "https://a.openai.azure.com/openai/v1/",
            {"api_version": "1"},
            "https://a.openai.azure.com/openai/v1",
        ),
        ("bedrock:x", None, {"aws_region": "us-east-1"}, "https://bedrock-runtime.us-east-1.amazonaws.com"),
        ("vertex:claude-x", None, {"region": "global"}, "https://aiplatform.googleapis.com/v1"),
        ("vertex:claude-x", None, {"region": "eu"}, "https://aiplatform.eu.rep.googleapis.com/v1"),
        ("vertex:gemini-x", None, {"region": "us-east5"}, "https://us-east5-aiplatform.googleapis.com"),
    ],
)
def test_addresses(model, base_url, settings, address):
    assert str(connect(model, base_url, None, settings).endpoint.base) == address  # Nothing is sent.


@pytest.mark.parametrize(
    ("model", "settings", "said"),
    [
        ("azure:x", {}, "AZURE_OPENAI_ENDPOINT"),
        ("bedrock:x", {}, "AWS_REGION"),
        ("bedrock:x", {"aws_region": "a.example/"}, "not a valid aws_region"),
        ("bedrock:x", {"aws_profile": "nobody"}, "nobody"),
        ("vertex:claude-x", {}, "CLOUD_ML_REGION"),
        ("vertex:llama", {}, "claude or gemini"),
    ],
)
def test_what_is_missing_is_named(model, settings, said):
    with pytest.raises(ConfigError, match=said):
        Agent(model, **settings)


@pytest.mark.parametrize(
    ("model", "settings", "said"),
    [("bedrock:x", {"aws_region": "us-east-1"}, "no AWS credentials"), ("vertex:gemini-x", {}, "Google credentials")],
)
def test_without_credentials_nothing_is_sent(cloud, model, settings, said):
    with pytest.raises(ProviderError, match=said):
        Agent(model, base_url=cloud.url, **settings).run("Hi")
    assert not cloud.received


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore", None)
    with pytest.raises(ConfigError, match=r"toolring\[bedrock\]"):
        Agent("bedrock:x")


@pytest.mark.parametrize(
    ("name", "wire"),
    [
        (f"bedrock:{CLAUDE}", "anthropic"),
        ("vertex:claude-sonnet-5-5", "anthropic"),
        ("vertex:gemini-4-hydrogen", "gemini"),
        ("azure:support", "openai"),
    ],
)
def test_an_agent_with_no_tools_goes_on_where_calls_need_tools(aws, google, serve, monkeypatch, name, wire):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", aws.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "made-up-key-of-azure")
    aws.model = serve([Reply("Hello.")], wire, kind=Gateway, rule="bedrock without tools")
    session = Agent(ScriptedModel([call("look"), "No such tool."])).run("Look.").session
    assert Agent(name).run("Hi", session=session).text == "Hello." and aws.model.refusals == 1
