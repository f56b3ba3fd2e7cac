"""Write a Llama-style safetensors model as a Q8_0 GGUF, one tensor at a time."""

import json
import math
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

Q8_0 = gguf.GGMLQuantizationType.Q8_0  # With fewer bits, the smallest models repeat themselves.
Q8_BLOCK, Q8_BYTES = gguf.GGML_QUANT_SIZES[Q8_0]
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
    if config.get("model_type") != "llama":
        raise _refusal(f"its architecture is {config.get('model_type')}, not llama")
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
        return str(template)

    def write(self, output: Path, report: Callable[[Progress], None]) -> None:
        writer = gguf.GGUFWriter(output, "llama")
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
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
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

    def _shards(self) -> Iterator[Any]:
        index = _read(self.folder / "model.safetensors.index.json", needed=False)
        for file in sorted(set(index["weight_map"].values())) if index else ["model.safetensors"]:
            yield safe_open(self.folder / Path(file).name, framework="numpy")

    def _write_weights(self, writer: gguf.GGUFWriter, report: Callable[[Progress], None]) -> None:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self.config["num_hidden_layers"])
        tensors = [(shard, key) for shard in self._shards() for key in shard.keys() if "inv_freq" not in key]  # noqa: SIM118
        for shard, key in tensors:
            if (name := names.get_name(key, try_suffixes=(".weight", ".bias"))) is None:
                raise _refusal(f"{key} is no part of a Llama model")
            shape = shard.get_slice(key).get_shape()
            if _quantised(shape):
                size = math.prod(shape) // Q8_BLOCK * Q8_BYTES
                writer.add_tensor_info(name, shape, np.dtype(np.float32), size, Q8_0)
            else:
                writer.add_tensor_info(name, shape, np.dtype(np.float32), math.prod(shape) * 4)
        stretches = [self._stretches()] if self.scaling == "llama3" else []
        for stretch in stretches:
            writer.add_tensor_info("rope_freqs.weight", stretch.shape, stretch.dtype, stretch.nbytes)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, (shard, key) in enumerate(tensors, 1):
            weight = shard.get_tensor(key).astype(np.float32)
            if ".q_proj." in key or ".k_proj." in key:
                weight = _interleaved(weight, self.heads if ".q_proj." in key else self.key_heads)
            writer.write_tensor_data(gguf.quantize(weight, Q8_0) if _quantised(weight.shape) else weight)
            report(Progress("Converting the model", done, len(tensors)))
        for stretch in stretches:
            writer.write_tensor_data(stretch)

    def _stretches(self) -> NDArray[np.float32]:
        """Return Llama 3's RoPE scaling factors: short wavelengths are not scaled, and long ones fully."""
        waves = 2 * np.pi * self.theta ** (np.arange(0, self.head_size, 2) / self.head_size)
        turns = self.rope["original_max_position_embeddings"] / waves
        kept = np.interp(turns, (self.rope["low_freq_factor"], self.rope["high_freq_factor"]), (0, 1))
        return np.asarray(1 / (kept + (1 - kept) / self.rope["factor"]), np.float32)


def _quantised(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and shape[1] % Q8_BLOCK == 0


def _interleaved(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Interleave each head's rotary pairs, as llama.cpp expects. The checkpoint stores them in two halves."""
    return weight.reshape(heads, 2, -1, *weight.shape[1:]).swapaxes(1, 2).reshape(weight.shape)
