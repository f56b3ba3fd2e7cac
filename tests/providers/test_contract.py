"""The fields that every provider declares, and the adapter for a user's own model object."""

import pytest
from scripted import Reply

from toolring import Agent, ProviderError
from toolring._util.keys import KEY_VARIABLES
from toolring.providers import WIRES, connect, connect_all
from toolring.providers.transport.remote import Remote
from toolring.testing import ScriptedModel


@pytest.mark.parametrize("wire", WIRES)
def test_the_declared_cap_is_the_one_that_was_set(wire):
    assert connect(f"{wire}:m", None, None, {"max_tokens": 77}).max_output_tokens == 77


def test_the_declared_cap_is_the_one_that_is_sent_by_default(serve, every_wire):
    model = serve([Reply("Hi.")], every_wire)
    model.agent().run("Hello.")
    body = model.requests[0].body
    sent = body | (body.get("generation_config") or {}) | body.get("options", {})
    cap = sent.get("max_tokens") or sent.get("max_output_tokens") or sent.get("num_predict")
    assert connect(model.name, model.url, model.key, {}).max_output_tokens == cap


def test_a_provider_is_ready_once_it_has_a_key():
    with pytest.raises(ProviderError, match="ANTHROPIC_API_KEY"):
        connect("anthropic:m", None, None, {}).require_ready()
    connect("anthropic:m", None, "some-key-0123456789", {}).require_ready()


def test_only_the_embedded_model_needs_loading():
    assert [wire for wire in WIRES if connect(f"{wire}:m", None, None, {}).needs_loading] == ["local"]


def test_every_wires_key_is_known_as_a_key():
    providers = [connect(f"{wire}:m", None, None, {}) for wire in WIRES]
    assert {name for one in providers if isinstance(one, Remote) for name in one.key_variables} <= set(KEY_VARIABLES)


def test_a_custom_models_fields_are_read_as_they_change():
    model = ScriptedModel(["Hi."])
    (provider,) = connect_all(model, None, None, {})
    assert (provider.free, provider.appends_tools, provider.source, provider.window) == (True, False, "", None)
    provider.window = 8000
    assert (provider.window, model.window) == (8000, None)
    model.window, model.source = 4000, "mine"
    assert (provider.window, provider.source) == (4000, "mine")
    assert connect_all(provider, None, None, {}) == (provider,)
    assert Agent(provider).run("Hello.").text == "Hi."
