"""Decompressing a body, up to about `limit` bytes. A body that broke off gives as much as arrived."""

import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import brotli

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdDecompressor
else:
    from backports.zstd import ZstdDecompressor

# At the end of each frame, the input that is left gets copied. Small pieces keep many frames from taking square time.
PIECE = 4096


def _frames(new_decompressor: Callable[[], Any], data: bytes, limit: int) -> bytes:
    plain, decompressor = bytearray(), new_decompressor()
    for start in range(0, len(data), PIECE):
        piece = data[start : start + PIECE]
        while piece and len(plain) < limit:
            if decompressor.eof:
                decompressor = new_decompressor()
            plain += decompressor.decompress(piece, limit - len(plain))
            piece = decompressor.unused_data
    return bytes(plain)


def _brotli(data: bytes, limit: int) -> bytes:
    return bytes(brotli.Decompressor().process(data, output_buffer_limit=limit))


DECOMPRESSORS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": partial(_frames, partial(zlib.decompressobj, 16 + zlib.MAX_WBITS)),
    "deflate": partial(_frames, zlib.decompressobj),
    "br": _brotli,
    "zstd": partial(_frames, ZstdDecompressor),
}
