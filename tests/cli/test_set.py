"""`--set KEY=VALUE`, and the named hosts on the command line."""

import pytest
from cli_driver import flags_for, stored, toolring
from scripted import Reply

from toolring.providers.hosts import HOSTS
from toolring.session import journal_of


def test_settings_are_json_or_text_and_are_remembered_until_the_model_changes(serve, monkeypatch):
    model = serve(lambda request: Reply("Hi."), "openai-chat")
    flags = flags_for(model, monkeypatch)
    toolring("run", "A", "--session=s", *flags, "--set=max_tokens=70", "--set=user=a=b", '--set=stop=["x"]')
    toolring("run", "B", "--session=s", "--set=stop=null", "--set=max_tokens=80")
    toolring("run", "C", "--session=s", "-m", "openai-chat:other", "--base-url", model.url)
    sent = [[request.body.get(name) for name in ("max_tokens", "user", "stop")] for request in model.requests]
    assert sent == [[70, "a=b", ["x"]], [80, "a=b", None], [None, None, None]]


@pytest.mark.parametrize(
    "setting",
    [
        "api_key=hunter2hunter2",
        'headers={"x-gateway-token": "hunter2hunter2"}',
        'headers={"cookie": "hunter2hunter2"}',
        'extra_body={"servers": [{"url": "https://example.com/?key=hunter2hunter2"}]}',
    ],
)
def test_a_secret_is_sent_and_not_remembered(serve, monkeypatch, setting):
    model = serve([Reply("Hi.")], "openai-chat")
    ended = toolring("run", "A", "--session=s", *flags_for(model, monkeypatch), "--set", setting)
    assert "hunter2" in f"{model.requests[0].headers}{model.requests[0].body}"
    assert "will not remember" in ended.err
    assert "hunter2" not in f"{ended}{journal_of(stored('s')).entries}"


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("seed", "KEY=VALUE"),
        ("system=x", "not a provider's setting"),
        ("max_retries=1", "retries?"),
        ("instructions=Be brief.", "system?"),
    ],
)
def test_a_mistake_is_bad_usage(setting, said):
    ended = toolring("run", "A", "-m", "groq:name", "--set", setting)
    assert ended.status == 2 and said in ended.err


def test_eval_takes_settings(serve, monkeypatch, tmp_path):
    model = serve([Reply("Hi.")], "openai-chat")
    (cases := tmp_path / "cases.yaml").write_text("cases:\n  - prompt: Hi\n    calls: []\n")
    ended = toolring("eval", cases, *flags_for(model, monkeypatch), "--set=seed=7")
    assert ended.status == 0, ended.err
    assert model.requests[0].body["seed"] == 7


@pytest.mark.parametrize("host", HOSTS)
def test_a_hosts_key_in_the_env_file_chooses_its_model(host, serve, monkeypatch, tmp_path):
    model, variable = serve([Reply("Hi.")], "openai-chat"), HOSTS[host].key_variable
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(variable, "")  # The variable is then restored after the test.
    (tmp_path / ".env").write_text(f"{variable}=from-the-file")
    assert f"model: {host}:" in toolring("run", "A", "--base-url", model.url).err
    assert model.requests[0].headers["authorization"] == "Bearer from-the-file"
