"""Finding, downloading and converting a model, against a mock of the hub. No model is run."""

import hashlib
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from huggingface_hub import constants, hf_api
from safetensors.numpy import save_file

from toolring import Agent, ProviderError
from toolring.cli.transcript import Transcript
from toolring.providers.local import convert
from toolring.providers.local import provider as local
from toolring.providers.local.download import choose_gguf, find_model
from toolring.providers.local.progress import Countdown
from toolring.providers.local.templates import replacement_template

CONFIG = {
    "model_type": "llama",
    "vocab_size": 5,
    "max_position_embeddings": 128,
    "num_hidden_layers": 1,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_attention_heads": 4,
    "rms_norm_eps": 1e-5,
    "bos_token_id": 3,
    "eos_token_id": [3],
}
TOKENIZER = {
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    "added_tokens": [{"id": 3, "content": "<end>", "special": True}],
    "pre_tokenizer": {"type": "ByteLevel"},
}
ROWS = np.arange(32, dtype=np.float32)[:, None].repeat(32, 1)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRING_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def ignore(progress):
    pass


def checkpoint(folder, config=(), tokenizer=(), template="{{ own }}"):
    folder.mkdir()
    shards = {"model.layers.0.self_attn.q_proj.weight": ROWS, "model.norm.weight": ROWS[1]}
    index = {key: f"model-0000{number}-of-00002.safetensors" for number, key in enumerate(shards, 1)}
    for key, file in index.items():
        save_file({key: shards[key]}, folder / file)
    for file, content in {
        "config.json": CONFIG | dict(config),
        "tokenizer.json": TOKENIZER | dict(tokenizer),
        "tokenizer_config.json": {"chat_template": template},
        "model.safetensors.index.json": {"weight_map": index},
    }.items():
        (folder / file).write_text(json.dumps(content))
    return str(folder)


def test_a_sharded_folder_is_converted_once(tmp_path):
    folder, reports = checkpoint(tmp_path / "m"), []
    model = gguf.GGUFReader(path := find_model(folder, reports.append))
    assert model.fields["tokenizer.chat_template"].contents() == "{{ own }}"
    assert model.fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "ab", "<end>", "[PAD4]"]
    query, norm = model.tensors
    assert (query.name, norm.name, list(norm.data)) == ("blk.0.attn_q.weight", "output_norm.weight", [1] * 32)
    assert list(gguf.dequantize(query.data, query.tensor_type)[:8, 0].round()) == [0, 4, 1, 5, 2, 6, 3, 7]
    assert find_model(folder, reports.append) == path
    assert [(report.done, report.total) for report in reports] == [(1, 2), (2, 2)]


def test_smollm3_is_converted_with_a_template_that_keeps_calls(tmp_path):
    template = "{% for message in messages %}" + convert.READS_CONTENT + "{{ content }}{% endfor %}"
    model = gguf.GGUFReader(find_model(checkpoint(tmp_path / "m", {"model_type": "smollm3"}, (), template), ignore))
    assert model.fields["general.architecture"].contents() == "smollm3"
    assert model.fields["smollm3.block_count"].contents() == 1
    assert "message.tool_calls" in model.fields["tokenizer.chat_template"].contents()


@pytest.mark.parametrize(
    ("own", "loaded"),
    [
        ('{{- "Today Date: " ~ today ~ "\\n" -}}', '{{- "Today Date: " ~ "unknown" ~ "\\n" -}}'),
        ('é {{- "Today Date: " + date_string + "\\n" }}', 'é {{- "Today Date: " + "unknown" + "\\n" }}'),
        ('{{- "Today Date: " + format(now) + "\\n" }}', None),
        ("{{ own }}", None),
    ],
)
def test_a_template_is_loaded_without_the_date_that_would_void_the_prompt_cache(tmp_path, own, loaded):
    assert replacement_template(find_model(checkpoint(tmp_path / "m", template=own), ignore)) == loaded


@pytest.mark.parametrize(("large", "precision"), [(1000, "Q4_0"), (2000, "Q8_0")])
def test_only_a_large_model_gets_four_bits(tmp_path, monkeypatch, large, precision):
    monkeypatch.setattr(convert, "LARGE", large)
    monkeypatch.setattr(convert, "ROWS", 5)
    query, _ = gguf.GGUFReader(find_model(checkpoint(tmp_path / "m"), ignore)).tensors
    assert query.tensor_type.name == precision
    assert list(gguf.dequantize(query.data, query.tensor_type)[-4:, 0].round()) == [26, 30, 27, 31]


def test_llama_3_stretches_only_its_long_waves(tmp_path):
    scaling = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    config = {"rope_scaling": scaling | {"original_max_position_embeddings": 128}}
    stretches = gguf.GGUFReader(find_model(checkpoint(tmp_path / "m", config), ignore)).tensors[-1]
    assert list(stretches.data) == pytest.approx([1, 2.339, 8, 8], abs=0.001)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"config": {"model_type": "qwen3"}}, "architecture is qwen3"),
        ({"config": {"quantization_config": {"bits": 4}}}, "already quantised"),
        ({"config": {"rope_scaling": {"type": "yarn"}}}, "yarn"),
        ({"tokenizer": {"pre_tokenizer": None}}, "tokenizer"),
        ({"template": None}, "no chat template"),
    ],
)
def test_what_cannot_be_converted_is_refused(tmp_path, change, said):
    with pytest.raises(ProviderError, match=said):
        find_model(checkpoint(tmp_path / "m", **change), ignore)


def test_an_interrupted_conversion_leaves_no_model(tmp_path):
    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_model(folder := checkpoint(tmp_path / "m"), interrupt)
    assert len(gguf.GGUFReader(find_model(folder, ignore)).tensors) == 2


def test_damaged_weights(tmp_path):
    folder = checkpoint(tmp_path / "m")
    (tmp_path / "m/model-00001-of-00002.safetensors").write_bytes(b"cut")
    with pytest.raises(ProviderError, match="damaged"):
        find_model(folder, ignore)


FILES = [
    *("README.md", "mmproj-Q4_K_M.gguf", "m-Q8_0.gguf", "m-Q4_K_M.gguf", "m-BF16.gguf", "m-IQ4_K_M.gguf"),
    *("Q6_K/m-Q6_K-00002-of-00002.gguf", "Q6_K/m-Q6_K-00001-of-00002.gguf", "m-Q6_K_L.gguf"),
]


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [(None, ["m-Q4_K_M.gguf"]), ("q8_0", ["m-Q8_0.gguf"]), ("Q6_K", sorted(FILES[6:8])), (FILES[4], [FILES[4]])],
)
def test_choosing_a_quantisation(wanted, chosen):
    assert choose_gguf(FILES, wanted) == chosen


def test_a_missing_quantisation_names_the_others():
    with pytest.raises(ProviderError, match=":Q8_0"):
        choose_gguf(FILES, "F16")


@pytest.fixture
def hub(canned, monkeypatch):
    monkeypatch.setattr(hf_api.api, "endpoint", canned.url)
    template = canned.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    canned.headers = lambda path: {"etag": hashlib.sha1(path.encode()).hexdigest(), "x-repo-commit": "0" * 40}

    def publish(files):
        canned.routes["/api/models/o/m"] = {"id": "o/m", "siblings": [{"rfilename": name} for name in files]}
        canned.routes |= {f"/o/m/resolve/main/{name}": data for name, data in files.items()}

    canned.publish = publish
    return canned


def test_a_split_gguf_is_downloaded_once_with_progress(hub, capfd):
    hub.publish(dict.fromkeys(FILES, b"GGUF" * 2**22))
    reports = []
    first = find_model("o/m:Q6_K", reports.append)
    assert sorted(file.name for file in first.parent.iterdir()) == [name[5:] for name in sorted(FILES[6:8])]
    assert first.name.endswith("00001-of-00002.gguf")
    assert (reports[-1].done, reports[-1].total, capfd.readouterr().err) == (2**25, 2**25, "")
    hub.routes.clear()
    assert find_model("hf.co/o/m:q6_k", ignore) == first


WEIGHTS = bytes(range(256)) * 2**14


def test_the_size_is_said_before_any_weights_are_fetched(hub):
    hub.publish({"m.gguf": WEIGHTS})
    said = []
    find_model("o/m", lambda progress: said.append((progress.message, len(hub.received))))
    assert said[1] == ("Downloading the model, 4 MB", 1)  # The one request so far is for the list of files.


def test_the_terminal_says_once_what_a_download_takes_and_how_to_do_without(hub, capsys):
    hub.publish({"m.gguf": WEIGHTS})
    find_model("o/m", Transcript([]).show)
    _, note, meanwhile, start, *rest = capsys.readouterr().err.splitlines()
    assert note.startswith("The first run downloads 4 MB, needs 4 MB of free disk")
    assert "ANTHROPIC_API_KEY" in note and "-m ollama:NAME" in note and note not in rest
    assert meanwhile == "Meanwhile, toolring web has a recording to step through."
    assert start == "Downloading the model, 4 MB 0%"


def test_the_time_left_follows_the_recent_pace_and_not_what_was_done_before(monkeypatch):
    countdown = Countdown()

    def left(now, done):
        monkeypatch.setattr("toolring.providers.local.progress.time", SimpleNamespace(monotonic=lambda: now))
        return countdown.seconds_left(done, 1000)

    assert [left(0, 500), left(10, 600), left(50, 640), left(90, 680)] == [None, 40, pytest.approx(360), 320]


def test_a_full_disk_is_found_before_the_download(hub, monkeypatch):
    hub.publish({"m.gguf": WEIGHTS})
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10**6))
    with pytest.raises(ProviderError, match=r"needs 4 MB of free disk .* has 1 MB"):
        Agent("local:o/m").run("Hi")
    assert len(hub.received) == 1


@pytest.mark.parametrize("rest", [(206, WEIGHTS[1000:]), (200, WEIGHTS)], ids=["a range", "no ranges"])
def test_a_broken_download_goes_on_from_where_it_stopped(hub, rest):
    # Each attempt makes a HEAD request and then a GET.
    hub.publish({"m.gguf": [WEIGHTS, WEIGHTS[:1000], WEIGHTS, rest]})
    with pytest.raises(ProviderError, match="try again"):
        find_model("o/m", ignore)
    assert find_model("o/m", ignore).read_bytes() == WEIGHTS
    assert hub.last_headers["range"] == "bytes=1000-"


def test_a_damaged_download_is_not_kept(hub):
    hub.publish({"m.gguf": [WEIGHTS, WEIGHTS[::-1], WEIGHTS, WEIGHTS]})
    hub.headers = lambda path: {"etag": hashlib.sha256(WEIGHTS).hexdigest(), "x-repo-commit": "0" * 40}
    with pytest.raises(ProviderError, match="damaged on the way"):
        find_model("o/m", ignore)
    assert find_model("o/m", ignore).read_bytes() == WEIGHTS


def test_weights_are_not_fetched_for_a_model_that_will_be_refused(hub):
    hub.publish({"config.json": b'{"model_type": "gemma3"}', "model.safetensors": b""})
    with pytest.raises(ProviderError, match="gemma3"):
        find_model("o/m", ignore)
    assert not hub.sent("/o/m/resolve/main/model.safetensors")


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("o/wrong", None, "Check its name"),
        ("models/gone.gguf", None, "no such file"),
        ("page.gguf", b"<html>", "not a GGUF"),
        ("cut.gguf", b"GGUF\x03\0\0\0\x01", "damaged"),
    ],
)
def test_a_wrong_name_or_file_gives_one_line(hub, tmp_path, monkeypatch, capfd, name, content, said):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ProviderError, match=said) as caught:
        Agent(f"local:{name}").run("Hi")
    assert "\n" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_a_missing_extra(monkeypatch):
    monkeypatch.setattr(local, "EXTRA", ("not_installed_anywhere",))
    with pytest.raises(ProviderError, match=r'pip install "\.\[local\]"'):
        Agent("local:o/m").run("Hi")


def test_making_an_agent_loads_nothing():
    code = "import sys, toolring; toolring.Agent('local:o/m'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"aiohttp", "numpy", *local.EXTRA} & set(loaded.split())
