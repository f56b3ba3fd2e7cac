"""The chat template that an embedded model is loaded with, where that is not the one in its file.

`llama_cpp={"chat_template": ""}` keeps the file's own.
"""

import mmap
import re
from pathlib import Path

# This model was trained to call tools, but the chat template that comes with it leaves them out.
LOSES_TOOLS = "smollm2-1.7b-instruct"
# This matches the start of the chat template in a GGUF header: the key, its type and its length.
TEMPLATE = re.compile(rb"tokenizer\.chat_template\x08\0\0\0(.{8})", re.DOTALL)
LONGEST_HEADER = 2**25  # Bytes. The vocabulary comes before the template, and may take several MB.
# SmolLM3 and Llama 3 write the date at the top of the prompt, so each new day would void the whole prompt cache.
TODAY = re.compile(r'("Today Date: "\s*[~+]\s*)\w+(?=\s*[~+])')


def replacement_template(path: Path) -> str | None:
    if LOSES_TOOLS in f"{path.parent.name}/{path.name}".lower():
        return Path(__file__).with_name("smollm2.jinja").read_text("utf-8")
    undated, changes = TODAY.subn(r'\1"unknown"', _own_template(path))
    return undated if changes else None


def _own_template(path: Path) -> str:
    # The gguf package would take seconds, because it parses the whole vocabulary.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if not (found := TEMPLATE.search(content, 0, LONGEST_HEADER)):
            return ""
        end = min(found.end() + int.from_bytes(found[1], "little"), LONGEST_HEADER)
        return content[found.end() : end].decode("utf-8", "replace")
