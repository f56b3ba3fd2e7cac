"""Write a Llama-style safetensors model as a quantised GGUF, a few rows at a time."""

import json
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (It teaches numpy to read bfloat16.)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...events import Progress

Precision = gguf.GGMLQuantizationType
# llama.cpp knows these by the same names as Hugging Face. SmolLM3 is Llama without RoPE in every fourth layer.
ARCHITECTURES = ("llama", "smollm3")
LARGE = 2.5e9  # A model with this many parameters gets 4 bits. With 4, smaller ones repeat themselves.
SENSITIVE = re.compile(r"embed_tokens|lm_head|\.[kv]_proj\.")  # These lose the most at 4 bits, so they keep 8.
ROWS = 256  # The quantiser makes several copies of its input, so it is given this many rows at once.
LLAMA_3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp identifies each pre-tokenizer by a name, and a wrong name spoils the model without an error.
SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (LLAMA_3_SPLIT, "ByteLevel"): "llama-bpe",
}

# SmolLM3's template leaves a reply's calls out of the history. These lines, put after the one that reads a message's
# text, write them back in the form that the template asks the model for.
READS_CONTENT = '{%- set content = message.content if message.content is string else "" -%}'
KEEPS_CALLS = r"""
    {%- set turn = namespace(text=content) -%}
    {%- for call in message.tool_calls or [] -%}
        {%- set turn.text = turn.text ~ ("\n" if turn.text else "") ~ '<tool_call>\n{"name": "' ~ call.function.name
            ~ '", "arguments": ' ~ (call.function.arguments | tojson) ~ '}\n</tool_call>' -%}
    {%- endfor -%}
    {%- set content = turn.text -%}"""


def _refusal(reason: str) -> ProviderError:
    return ProviderError(f"it cannot be converted, because {reason}. Use a GGUF of this model")


def _read(path: Path, needed: bool = True) -> Json:
    if not path.exists() and not needed:
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        raise _refusal(f"its {path.name} is missing or damaged") from None


def check_architecture(path: Path) -> Json:
    config = _read(path)
    if config.get("model_type") not in ARCHITECTURES:
        raise _refusal(f"its architecture is {config.get('model_type')}, not {' or '.join(ARCHITECTURES)}")
    if config.get("no_rope_layer_interval", 4) != 4:
        raise _refusal("llama.cpp can leave RoPE out only of every fourth layer")
    if config.get("quantization_config"):
        raise _refusal("its weights are already quantised")
    return config


class Checkpoint:
    """A model's folder in the Hugging Face layout. The constructor checks everything but the weights."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = check_architecture(folder / "config.json")
        self.rope = self.config.get("rope_parameters") or self.config.get("rope_scaling") or {}
        self.scaling = self.rope.get("rope_type") or self.rope.get("type") or "default"
        if self.scaling not in ("default", "llama3"):
            raise _refusal(f"it scales positions by the {self.scaling} method")
        self.theta = self.rope.get("rope_theta") or self.config.get("rope_theta", 10000)
        self.tokenizer = _read(folder / "tokenizer.json")
        self.options = _read(folder / "tokenizer_config.json", needed=False)
        self.splitter = self._splitter()
        self.template = self._template()

    def _splitter(self) -> str:
        splitting = self.tokenizer.get("pre_tokenizer") or {}
        steps = splitting.get("pretokenizers", [splitting])
        kinds = tuple(step.get("pattern", {}).get("Regex") or step.get("type") for step in steps)
        if kinds not in SPLITTERS or self.tokenizer.get("model", {}).get("type") != "BPE":
            raise _refusal("its tokenizer is not that of GPT-2, SmolLM or Llama 3")
        return SPLITTERS[kinds]

    def _template(self) -> str:
        file = self.folder / "chat_template.jinja"
        template = file.read_text("utf-8-sig") if file.exists() else self.options.get("chat_template")
        if isinstance(template, list):
            template = {item["name"]: item["template"] for item in template}.get("default")
        if not template:
            raise ProviderError("it has no chat template. Use the Instruct or chat version of this model")
        if self.config["model_type"] == "smollm3" and "tool_calls" not in template:
            template = template.replace(READS_CONTENT, READS_CONTENT + KEEPS_CALLS)
        return str(template)

    def write(self, output: Path, report: Callable[[Progress], None]) -> None:
        writer = gguf.GGUFWriter(output, self.config["model_type"])
        try:
            self._describe(writer)
            self._add_vocabulary(writer)
            self._write_weights(writer, report)
        except (KeyError, ValueError, TypeError, SafetensorError, FileNotFoundError) as error:
            raise _refusal(f"its files are incomplete or damaged ({error})") from None
        finally:
            writer.close()

    def _describe(self, writer: gguf.GGUFWriter) -> None:
        config = self.config
        self.heads = config["num_attention_heads"]
        self.key_heads = config.get("num_key_value_heads") or self.heads
        self.head_size = config.get("head_dim") or config["hidden_size"] // self.heads
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_vocab_size(config["vocab_size"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.key_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_rope_freq_base(self.theta)
        writer.add_rope_dimension_count(self.head_size)

    def _add_vocabulary(self, writer: gguf.GGUFWriter) -> None:
        model, kind = self.tokenizer["model"], gguf.TokenType
        tokens = {number: (f"[PAD{number}]", kind.UNUSED) for number in range(self.config["vocab_size"])}
        tokens |= {number: (text, kind.NORMAL) for text, number in model["vocab"].items()}
        for added in self.tokenizer.get("added_tokens", []):
            tokens[added["id"]] = added["content"], kind.CONTROL if added["special"] else kind.USER_DEFINED
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self.splitter)
        writer.add_token_list([text for text, _ in tokens.values()])
        writer.add_token_types([kind for _, kind in tokens.values()])
        writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in model["merges"]])
        numbers = {text: number for number, (text, _) in tokens.items()}
        for role, add in (("bos", writer.add_bos_token_id), ("eos", writer.add_eos_token_id)):
            token = self.options.get(f"{role}_token")
            number = numbers.get(token["content"] if isinstance(token, dict) else token or "")
            add(int(np.ravel(self.config[f"{role}_token_id"])[-1]) if number is None else number)
        writer.add_add_bos_token(False)  # A model that needs a BOS token has it in its chat template.
        writer.add_chat_template(self.template)

    def _tensors(self) -> Iterator[tuple[Path, str, list[int]]]:
        """Yield each tensor's file, key and shape."""
        index = _read(self.folder / "model.safetensors.index.json", needed=False)
        for file in sorted(set(index["weight_map"].values())) if index else ["model.safetensors"]:
            path = self.folder / Path(file).name
            shard: Any = safe_open(path, framework="numpy")
            for key in shard.keys():  # noqa: SIM118
                if "inv_freq" not in key:
                    yield path, key, shard.get_slice(key).get_shape()

    def _write_weights(self, writer: gguf.GGUFWriter, report: Callable[[Progress], None]) -> None:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self.config["num_hidden_layers"])
        tensors = list(self._tensors())
        large = sum(math.prod(shape) for _, _, shape in tensors) >= LARGE
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0 if large else gguf.LlamaFileType.MOSTLY_Q8_0)
        for _, key, shape in tensors:
            if (name := names.get_name(key, try_suffixes=(".weight", ".bias"))) is None:
                raise _refusal(f"{key} is no part of a Llama model")
            precision = _precision(key, shape, large)
            size = math.prod(gguf.quant_shape_to_byte_shape(shape, precision))
            writer.add_tensor_info(name, shape, np.dtype(np.float32), size, precision)
        stretches = [self._stretches()] if self.scaling == "llama3" else []
        for stretch in stretches:
            writer.add_tensor_info("rope_freqs.weight", stretch.shape, stretch.dtype, stretch.nbytes)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, (path, key, shape) in enumerate(tensors, 1):
            # The file is opened for each tensor, since what has been read of it stays in memory until it is closed.
            shard: Any = safe_open(path, framework="numpy")
            weight = shard.get_tensor(key)
            if ".q_proj." in key or ".k_proj." in key:
                weight = _interleaved(weight, self.heads if ".q_proj." in key else self.key_heads)
            writer.write_tensor_data(_quantised(weight, _precision(key, shape, large)))
            report(Progress("Converting the model", done, len(tensors)))
        for stretch in stretches:
            writer.write_tensor_data(stretch)

    def _stretches(self) -> NDArray[np.float32]:
        """Return Llama 3's RoPE scaling factors: short wavelengths are not scaled, and long ones fully."""
        waves = 2 * np.pi * self.theta ** (np.arange(0, self.head_size, 2) / self.head_size)
        turns = self.rope["original_max_position_embeddings"] / waves
        kept = np.interp(turns, (self.rope["low_freq_factor"], self.rope["high_freq_factor"]), (0, 1))
        return np.asarray(1 / (kept + (1 - kept) / self.rope["factor"]), np.float32)


def _precision(key: str, shape: list[int], large: bool) -> Precision:
    block, _ = gguf.GGML_QUANT_SIZES[Precision.Q8_0]
    if len(shape) != 2 or shape[1] % block:
        return Precision.F32
    return Precision.Q4_0 if large and not SENSITIVE.search(key) else Precision.Q8_0


def _quantised(weight: NDArray[Any], precision: Precision) -> NDArray[Any]:
    pieces = (weight[row : row + ROWS].astype(np.float32) for row in range(0, len(weight), ROWS))
    return np.concatenate([gguf.quantize(piece, precision) for piece in pieces])


def _interleaved(weight: NDArray[Any], heads: int) -> NDArray[Any]:
    """Interleave each head's rotary pairs, as llama.cpp expects. The checkpoint stores them in two halves."""
    return weight.reshape(heads, 2, -1, *weight.shape[1:]).swapaxes(1, 2).reshape(weight.shape)
