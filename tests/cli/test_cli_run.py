import json
import os
import subprocess
import sys

import pytest
from scripted import Call, Failure, Reply

LINES = "Mild.\nSome rain.\nWind from the west.\n"
EXERCISE = [
    Reply("I will write it.", [Call("write_file", {"path": "notes/paris.md", "content": LINES})]),
    Reply(calls=[Call("read_file", {"path": "notes/paris.md"})]),
    Reply(f"It says:\n{LINES}"),
]
WEATHER = '''
from os.path import join
import subprocess, sys

def get_weather(city: str) -> str:
    """Current weather for one city."""
    print("looking")
    subprocess.run([sys.executable, "-c", "print('a child')"])
    return f"{city}: rain, 18°C"

def _private(): ...
'''


@pytest.fixture
def toolring(tmp_path):
    def call(*arguments, model=None, stdin=b""):
        command = [sys.executable, "-P", "-m", "toolring", "run", *(["-m", model.name] if model else []), *arguments]
        env = os.environ | (model.env if model else {})
        done = subprocess.run(command, input=stdin, capture_output=True, cwd=tmp_path, env=env, check=False)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return call


def test_the_exercise(toolring, serve, wire, tmp_path):
    model = serve(EXERCISE, wire)
    done = toolring("make notes/paris.md", model=model)
    assert (done.returncode, done.stdout) == (0, f"It says:\n{LINES}")
    order = [done.stderr.index(words) for words in ("→ write_file", "← write_file", "→ read_file", "← read_file")]
    assert order == sorted(order)
    assert "Some rain." in model.requests[2].results[0].text
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_real_folder_is_written_only_with_yes(toolring, serve, tmp_path):
    done = toolring("go", "--dir", ".", "--json", model=serve(EXERCISE[:1]))
    (pending,) = json.loads(done.stdout)["pending"]
    assert (done.returncode, pending["name"], pending["arguments"]["content"]) == (3, "write_file", LINES)
    assert "+Some rain." in done.stderr
    assert not (tmp_path / "notes").exists()
    assert toolring("go", "--dir", ".", "--yes", model=serve(EXERCISE)).returncode == 0
    assert (tmp_path / "notes/paris.md").read_text() == LINES


@pytest.mark.slow
def test_json_is_one_value_whatever_tools_print(toolring, serve, tmp_path):
    (tmp_path / "json.py").write_bytes(b"\xef\xbb\xbf" + WEATHER.replace("\n", "\r\n").encode())
    model = serve([Reply(calls=[Call("get_weather", {"city": "Paris"})]), Reply("Rain.")])
    done = toolring("Umbrella?", "--tools", "json.py", "--without", "calculator", "--json", model=model)
    result = json.loads(done.stdout)
    assert result.items() >= {"text": "Rain.", "stop": "done", "steps": 2, "pending": []}.items()
    assert result["cost"] == pytest.approx(model.bill.dollars)
    assert result["usage"]["input_tokens"] > 0
    assert model.requests[1].results[0].text == "Paris: rain, 18°C"
    assert not {"join", "_private", "calculator"} & model.requests[0].tools.keys()


@pytest.mark.slow
def test_marked_tools_win_and_replace_a_built_in_one(toolring, serve, tmp_path):
    source = "from toolring import tool\n@tool\ndef calculator(sum: str): return 'mine'\ndef helper(): ...\n"
    (tmp_path / "mine.py").write_text(source)
    model = serve([Reply("done")])
    toolring("go", "--tools", "mine.py", model=model)
    assert list(model.requests[0].tools["calculator"]["properties"]) == ["sum"]
    assert "helper" not in model.requests[0].tools


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f(:\n", "line 1"),
        ("\nimport nothing_like_it\n", "line 2: ModuleNotFoundError"),
        ("x = 1\n", "has no tools"),
        ("def f(*words): ...\n", "f cannot be a tool"),
    ],
)
@pytest.mark.slow
def test_a_broken_tools_file_is_one_line(toolring, serve, tmp_path, source, message):
    (tmp_path / "broken.py").write_text(source)
    done = toolring("go", "--tools", "broken.py", model=serve([]))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr


@pytest.mark.slow
def test_piped_input_joins_the_prompt(toolring, serve):
    model = serve([Reply("done")])
    toolring("Sum this up:", model=model, stdin="\ufeffcafé\r\nau lait\r\n".encode())
    assert model.requests[0].prompt.startswith("Sum this up:\n\ncafé\nau lait\n(For context: ")
    assert "UTF-16" in toolring("go", model=model, stdin="hi".encode("utf-16")).stderr


@pytest.mark.slow
def test_env_file_gives_keys_and_nothing_else(toolring, serve, tmp_path):
    model, other = serve([Reply("done")]), serve([])
    lines = [
        "\ufeffexport ANTHROPIC_API_KEY='key-from-the-file'",
        "",
        f"OPENAI_BASE_URL={other.url}",
        "TOOLRING_MODEL=x:y",
    ]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode())
    done = toolring("go", "--base-url", model.url)
    assert model.requests[0].headers["x-api-key"] == "key-from-the-file"
    assert "anthropic:claude-sonnet-5-6 (because ANTHROPIC_API_KEY is set)" in done.stderr


@pytest.mark.slow
def test_what_went_wrong_is_one_line_that_says_what_to_do(toolring, serve):
    missing = toolring("go", "-m", "anthropic:claude-opus-5")
    wrong = toolring("go", model=serve([Failure(404, "not_found_error", "model: claude-opus-5")]))
    unknown = toolring("go", "-m", "claude")
    for done, advice in ((missing, "ANTHROPIC_API_KEY"), (wrong, "model's name"), (unknown, "PROVIDER:NAME")):
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert advice in done.stderr


@pytest.mark.slow
def test_stopping_early_is_3_and_bad_usage_is_2(toolring, serve):
    sums = [Reply(calls=[Call("calculator", {"expression": f"{n}+1"})]) for n in range(2)]
    done = toolring("go", "--max-steps", "2", model=serve(sums))
    assert done.returncode == 3
    assert "'calculator' 2 times" in done.stderr
    assert toolring("go", "--max-cost", "0.0001", model=serve([])).returncode == 3
    assert toolring().returncode == toolring("go", "--price", "cheap").returncode == 2


@pytest.mark.slow
def test_a_model_cannot_steer_the_terminal(toolring, serve):
    trick = "\x1b]0;title\x07\x9b2J\rhidden\u202e"
    done = toolring("go", model=serve([Reply(trick, [Call("read_file", {"path": trick})]), Reply(trick)]))
    assert not set("\x1b\x07\x9b\r\u202e") & set(done.stdout + done.stderr)
    assert "hidden" in done.stdout
