"""Hosts by name, `Model`, and keys that a function gives."""

import asyncio
import itertools
import threading

import pytest
from scripted import Call, Failure, Reply

from toolring import Agent, ConfigError, Model, Price, ProviderError, Session
from toolring._util.keys import KEY_VARIABLES
from toolring.providers import connect
from toolring.providers.hosts import HOSTS

each_host = pytest.mark.parametrize("host", HOSTS)
REFUSED = Failure(401, "authentication_error", "No.")


@pytest.fixture
def every_key(monkeypatch):
    for name in KEY_VARIABLES:
        monkeypatch.setenv(name, f"secret-of-{name}")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-of-openai")


def tokens(word):
    numbers = itertools.count(1)
    return lambda: f"{word}-r3newed-{next(numbers):04}"


@each_host
def test_a_host_gets_its_own_key_and_no_other(host, serve, every_key):
    model = serve([Reply("Hi.")], "openai-chat")
    agent = Agent(f"{host}:vendor/name", base_url=model.url)
    assert (agent.run("Hi").text, agent.model) == ("Hi.", f"{host}:vendor/name")
    (request,) = model.requests
    assert request.body["model"] == "vendor/name"
    assert [value for value in request.headers.values() if "-of-" in value] == [
        f"Bearer secret-of-{host.upper()}_API_KEY"
    ]


@each_host
def test_a_host_takes_neither_the_key_nor_the_address_of_openai(host, serve, monkeypatch):
    for name, value in serve([], "openai-chat").env.items():
        monkeypatch.setenv(name, value)
    provider = connect(f"{host}:name", None, None, {})
    assert provider.endpoint.address == HOSTS[host].url
    with pytest.raises(ProviderError, match=f"needs a key. Set {host.upper()}_API_KEY"):
        provider.require_ready()


@each_host
def test_a_fallback_gets_nothing_of_the_first_model(host, serve, every_key):
    first, second = serve([REFUSED], "openai-chat"), serve([Reply("Hi.")], "openai-chat")
    models = [first.name, Model(f"{host}:name", base_url=second.url)]
    Agent(models, base_url=first.url, api_key="first-k3y", headers={"x-team": "a"}, seed=1, max_tokens=50).run("Hi")
    (request,) = second.requests
    assert request.headers["authorization"] == f"Bearer secret-of-{host.upper()}_API_KEY"
    assert "x-team" not in request.headers and "seed" not in request.body and request.body["max_tokens"] == 50


def test_the_keys_of_all_hosts_are_masked(serve, every_key):
    def leak() -> str:
        return " ".join(f"secret-of-{host.key_variable}" for host in HOSTS.values())

    model = serve([Reply(calls=[Call("leak", {})]), Reply("Done.")])
    model.agent(tools=[leak]).run("Go")
    assert model.requests[1].results[0].text == " ".join(["[key hidden]"] * len(HOSTS))


def test_models_is_a_setting_of_openrouter(serve):
    model = serve([Reply("Hi.")], "openai-chat")
    Agent("openrouter:a/b", base_url=model.url, api_key="k", models=["c/d"]).run("Hi")
    assert model.requests[0].body["models"] == ["c/d"]


def test_models_of_one_name_keep_their_own_address_key_settings_and_price(serve):
    first, second = serve([REFUSED], "openai-chat"), serve([Reply("Hi.")], "openai-chat", needs_key=False)
    models = [
        Model(first.name, base_url=first.url, price=Price(1000, 1000), seed=1, max_tokens=9),
        Model(first.name, base_url=second.url, price=Price(0, 0), seed=2),
    ]
    assert Agent(models, api_key="first-k3y", max_tokens=50, max_cost=1000).run("Hi").cost == 0
    sent = [
        (r.headers.get("authorization"), r.body["seed"], r.body["max_tokens"]) for r in first.requests + second.requests
    ]
    assert sent == [("Bearer first-k3y", 1, 9), (None, 2, 50)]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"api_key": 5}, "text or a function"),
        ({"price": 5}, "must be a Price"),
        ({"system": "Be brief."}, "Model does not take it"),
        ({"max_retries": 1}, "Did you mean retries"),
    ],
)
def test_a_mistake_in_a_model_is_named(given, said):
    with pytest.raises(ConfigError, match=said):
        Agent(Model("groq:name", **given))


def test_a_model_does_not_show_its_key():
    assert repr(Model("groq:name", api_key="hidden-k3y")) == "Model('groq:name')"


@pytest.mark.parametrize("is_async", [False, True])
def test_a_key_function_is_called_for_each_request_and_its_values_are_masked(serve, every_wire, is_async, waits):
    word = f"{every_wire}-{is_async}"
    renew = tokens(word)

    async def arenew():
        return renew()

    def leak() -> str:
        return f"{word}-r3newed-0001 {word}-r3newed-0002"

    model = serve([Failure(500, "api_error", "Oops."), Reply(calls=[Call("leak", {})]), Reply("Done.")], every_wire)
    model.agent(api_key=arenew if is_async else renew, tools=[leak]).run("Go")
    sent = [value[-4:] for request in model.requests for value in request.headers.values() if "r3newed" in value]
    assert sent == ["0001", "0002", "0003"]
    assert model.requests[2].results[0].text == "[key hidden] [key hidden]"


def test_an_error_hides_a_functions_key(serve):
    model = serve([Failure(401, "authentication_error", "echo-r3newed-0001 has expired.")] * 2)
    with pytest.raises(ProviderError, match=r"\[key hidden\] has expired.*api_key function"):
        model.agent(api_key=tokens("echo")).run("Hi")


def test_a_refused_key_is_replaced_by_the_functions_next_one(serve):
    model = serve([Failure(401), Reply("Hi.")])
    assert model.agent(api_key=tokens("echo")).run("Hi").text == "Hi."
    assert len({request.headers["x-api-key"] for request in model.requests}) == 2


@pytest.mark.parametrize("key", ["fixed", lambda: "fixed"])
def test_a_refused_key_is_not_sent_again(serve, key):
    model = serve([Failure(401)])
    with pytest.raises(ProviderError, match="Check the key"):
        model.agent(api_key=key).run("Hi")
    assert len(model.requests) == 1


def test_a_blocking_key_function_leaves_the_loop_free(serve):
    threads = []

    def key():
        threads.append(threading.current_thread())
        return "k"

    asyncio.run(serve([Reply("Hi.")]).agent(api_key=key).arun("Hi"))
    assert len(threads) == 1 and threads[0] is not threading.current_thread()


@pytest.mark.parametrize(
    ("function", "said"),
    [(lambda: {}["vault"], "raised KeyError"), (lambda: None, "must return text"), (lambda: "a\nb", "line break")],
)
def test_a_failing_key_function_sends_nothing_and_the_session_goes_on(serve, wire, function, said):
    model, session = serve([Reply("Hi.")], wire), Session()
    with pytest.raises(ProviderError, match=said):
        model.agent(api_key=function).run("Hi", session=session)
    assert model.agent().run(session=session).text == "Hi."


def test_rate_limits_follow_the_function():
    class Vault:
        def token(self):
            return "k"

    one, other = Vault(), Vault()
    accounts = [connect("groq:name", None, vault.token, {}).account for vault in (one, one, other)]
    assert accounts[0] == accounts[1] != accounts[2]
