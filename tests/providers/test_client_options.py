"""proxy, verify and extra_body work as in the providers' SDKs, and no client option reaches a body."""

import base64
import datetime
import inspect
import ipaddress
import json
import logging
import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from scripted import Call, Failure, Reply

from toolring import Agent, ConfigError, ProviderError, Session

PASSWORD, ESCAPED = "s3cret/pä@ss", "s3cret%2Fp%C3%A4%40ss"
TOKEN = base64.b64encode(f"me:{PASSWORD}".encode()).decode()


def relay(client, address, head=b""):
    """Pass bytes both ways until one side ends. Given the `head` of a request, it serves only that one."""
    with socket.create_connection(address) as server, suppress(OSError):
        server.sendall(head)
        while data := (source := select.select([client, server], [], [])[0][0]).recv(2**16):
            if source is server and head:
                data, head = data.replace(b"\r\n", b"\r\nconnection: close\r\n", 1), b""
            (server if source is client else client).sendall(data)


@pytest.fixture
def listen():
    """`listen(handle)` gives the HOST:PORT of a loopback server that calls `handle` with each connection."""
    servers = []

    def start(handle):
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda connection, *_: handle(connection))
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return f"127.0.0.1:{server.server_address[1]}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


class Proxy:
    """It keeps the head of each request, and repeats a wrong login in its refusal."""

    def __init__(self, listen):
        self.heads = []
        self.address = listen(self.handle)
        self.url = f"http://me:{ESCAPED}@{self.address}"

    def handle(self, client):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        self.heads.append(head.decode())
        first, *lines = head.decode().splitlines()
        method, target, _ = first.split()
        login = next((line for line in lines if line.lower().startswith("proxy-authorization")), "")
        if not login.endswith(TOKEN):
            said = f"Bad login {base64.b64decode(login.split()[-1]).decode()} {login}"
            client.sendall(f"HTTP/1.1 407 {said}\r\ncontent-length: {len(said)}\r\n\r\n{said}".encode())
            client.shutdown(socket.SHUT_WR)
            while client.recv(2**16):
                pass
        elif method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            relay(client, ("127.0.0.1", int(target.rpartition(":")[2])))
        else:
            url = urlsplit(target)
            lines = [f"{method} {url.path} HTTP/1.1", *(line for line in lines if line != login)]
            relay(client, ("127.0.0.1", url.port), "\r\n".join([*lines, ""]).encode())


@pytest.fixture
def proxy(listen):
    return Proxy(listen)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A PEM file with a self-signed certificate for 127.0.0.1, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(1)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).add_extension(host, False)
    pem, path = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "own.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return path


@pytest.fixture
def behind_tls(listen, certificate):
    """`behind_tls(url)` gives an https URL that leads to the same server."""

    def front(url, needs_client_certificate=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        if needs_client_certificate:
            context.load_verify_locations(certificate)
            context.verify_mode = ssl.CERT_REQUIRED
        parts = urlsplit(url)

        def handle(client):
            with suppress(OSError), context.wrap_socket(client, server_side=True) as secured:
                relay(secured, ("127.0.0.1", parts.port))

        return url.replace(f"127.0.0.1:{parts.port}", listen(handle)).replace("http:", "https:")

    return front


@pytest.mark.parametrize("route", ["plain", "tunnel", "tls to the proxy"])
def test_only_the_proxy_gets_its_login(serve, every_wire, proxy, behind_tls, certificate, route, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    model = serve([Reply("Hi.")], every_wire)
    url = behind_tls(model.url) if route == "tunnel" else model.url
    address = behind_tls(proxy.url) if route == "tls to the proxy" else proxy.url
    assert model.agent(base_url=url, proxy=address, verify=certificate).run("Hello.").text == "Hi."
    assert proxy.heads and all(head.startswith("CONNECT") == (route == "tunnel") for head in proxy.heads)
    received = json.dumps([model.requests[0].body, dict(model.requests[0].headers)]).lower()
    assert [word for word in ("proxy", "verify", "s3cret", TOKEN.lower()) if word in received] == []


@pytest.mark.parametrize(("wire", "probe"), [("ollama", "/api/show"), ("openai-chat", "/props"), ("openai", "/props")])
def test_probes_take_the_proxy_too(serve, wire, probe, proxy):
    serve([Reply("Hi.")], wire).agent(proxy=proxy.url).run("Hello.")
    assert proxy.heads[0].split()[1].endswith(probe)


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("password", ["pw", "a-long-wrong-password"])
def test_a_refused_password_is_not_shown(serve, proxy, behind_tls, caplog, secure, password):
    caplog.set_level(logging.DEBUG)
    model, session = serve([]), Session()
    agent = model.agent(base_url=behind_tls(model.url) if secure else model.url, proxy=f"me:{password}@{proxy.address}")
    with pytest.raises(ProviderError, match="Check the user and the password") as raised:
        agent.run("Hello.", session=session)
    shown = f"{raised.value} {raised.value.__context__} {caplog.text} {session.export('journal')}"
    assert f":{password}" not in shown and base64.b64encode(f"me:{password}".encode()).decode() not in shown


def test_the_password_is_hidden_in_a_result(serve, proxy):
    def settings():
        return f"{proxy.url} {PASSWORD}"

    model = serve([Reply(calls=[Call("settings", {})]), Reply("Done.")])
    model.agent(proxy=proxy.url, tools=[settings]).run("Look.")
    assert model.requests[1].results[0].text == f"http://me:[key hidden]@{proxy.address} [key hidden]"


def test_a_fallback_does_not_bypass_the_proxy(serve, proxy, monkeypatch):
    first, second = serve([Failure(500)]), serve([Reply("Hi.")], "gemini")
    for name, value in (first.env | second.env).items():
        monkeypatch.setenv(name, value)
    assert Agent([first.name, second.name, "local:m"], proxy=proxy.url, retries=0).run("Hello.").text == "Hi."
    assert second.url in proxy.heads[-1]


@pytest.mark.slow
def test_verify_decides_which_certificates_pass(serve, every_wire, behind_tls, certificate):
    model = serve(lambda request: Reply("Hi."), every_wire)
    url = behind_tls(model.url)
    for verify in (False, certificate, str(certificate), ssl.create_default_context(cafile=certificate)):
        assert model.agent(base_url=url, verify=verify).run("Hello.").text == "Hi."
    for verify in (True, None):  # The connections of the laxer agents are still in the pool.
        with pytest.raises(ProviderError, match="TLS"):
            model.agent(base_url=url, verify=verify).run("Hello.")
    assert len(model.requests) == 4 and "verify" not in json.dumps([request.body for request in model.requests])


def test_a_context_brings_a_client_certificate(serve, behind_tls, certificate):
    model, context = serve([Reply("Hi.")]), ssl.create_default_context(cafile=certificate)
    context.load_cert_chain(certificate)
    assert model.agent(base_url=behind_tls(model.url, True), verify=context).run("Hello.").text == "Hi."


def body_sent(listen, wire, **settings):
    """The body of the first request for a reply, which the scripted server would refuse for its unknown members."""
    bodies = []

    def handle(client):
        with client.makefile("rb") as file:
            head = b"".join(iter(file.readline, b"\r\n")).lower()
            bodies.append(file.read(int(head.partition(b"content-length:")[2].partition(b"\r")[0] or 0)))
        client.sendall(b"HTTP/1.1 400 No\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")

    with pytest.raises(ProviderError):
        Agent(f"{wire}:m", base_url=f"http://{listen(handle)}", **settings).run("Hello.")
    return json.loads(bodies[-1])


def test_extra_body_is_laid_over_the_body(listen, every_wire):
    extra = {"model": "other", "timeout": 3, "project": "p", "nothing": None}
    body = body_sent(listen, every_wire, extra_body=extra)
    assert {name: body[name] for name in extra} == extra and "extra_body" not in json.dumps(body)


@pytest.mark.parametrize(("wire", "name"), [("gemini", "generation_config"), ("ollama", "options")])
def test_extra_body_keeps_the_other_nested_settings(listen, wire, name):
    extra = {name: {"seed": 2}}
    assert body_sent(listen, wire, temperature=1, seed=1, extra_body=extra)[name].items() >= {
        ("temperature", 1),
        ("seed", 2),
    }
    assert extra == {name: {"seed": 2}}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"proxy": "socks5://me:s3cret@127.0.0.1:1"}, "SOCKS"),
        ({"proxy": "http://me:1/s3cret@127.0.0.1:1"}, "percent-encoded"),
        ({"proxy": "http://me:s3cret@127.0.0.1:port"}, "must look like"),
        ({"proxy": {"https": "s3cret"}}, "must look like"),
        ({"proxies": {"https": "s3cret"}}, "Give proxy="),
        ({"https_proxy": "s3cret"}, "Give proxy="),
        ({"verify": 0}, "verify must be"),
        ({"verify": "missing.pem"}, "cannot read missing.pem"),
        ({"verify": __file__}, "no certificate"),
        ({"extra_body": "s3cret"}, "must map"),
        ({"extra_body": {"messages": []}}, "cannot hold messages"),
        ({"extra_body": {"x": object()}}, "not JSON"),
    ],
)
def test_a_bad_option_is_refused_without_its_value(every_wire, settings, said):
    with pytest.raises(ConfigError, match=said) as raised:
        Agent(f"{every_wire}:m", **settings)
    assert "s3cret" not in f"{raised.value} {raised.value.__context__}"


def test_every_other_client_option_of_the_sdks_is_refused():
    import anthropic
    import httpx2
    import openai
    from google import genai

    clients = (anthropic.Anthropic, openai.OpenAI, genai.Client, httpx2.Client)
    names = {name for client in clients for name in inspect.signature(client).parameters if not name.startswith("_")}
    names |= {*genai.types.HttpOptions.model_fields, "extra_query", "extra_headers", "host"}
    # `provider` is also a member of OpenRouter's body.
    names -= {"api_key", "base_url", "headers", "timeout", "proxy", "verify", "extra_body", "provider"}
    for model in ("anthropic:m", "openai:m", "openai-chat:m", "ollama:m", "local:m"):
        for name in sorted(names):
            with pytest.raises(ConfigError, match=f"no setting {name}") as raised:
                Agent(model, **{name: "s3cret"})
            assert "s3cret" not in str(raised.value)
