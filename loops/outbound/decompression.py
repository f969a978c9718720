"""Decompresses the body of an HTTP response as it arrives, in pieces of limited size.

httpx's own decoders have no limit, and drop all but the first member of a gzip body.
"""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import Any

_PIECE_BYTES = 64 * 1024
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def decompress(chunks: Iterator[bytes], content_encoding: str) -> Iterator[bytes]:
    """Yield the plain body. Raise OSError or zlib.error if it is damaged."""
    try:
        match content_encoding.lower():
            case "gzip" | "x-gzip":
                with gzip.open(io.BufferedReader(_ChunkFile(chunks))) as file:
                    yield from iter(lambda: file.read1(_PIECE_BYTES), b"")
            case "deflate":
                yield from _inflate(chunks)
            case _:
                yield from chunks
    except EOFError:
        raise zlib.error("The compressed answer is cut short") from None


def _inflate(chunks: Iterator[bytes]) -> Iterator[bytes]:
    decompressor, is_empty = zlib.decompressobj(_GZIP_OR_ZLIB), True
    for chunk in chunks:
        while piece := decompressor.decompress(chunk, _PIECE_BYTES):
            yield piece
            chunk, is_empty = decompressor.unconsumed_tail, False
        if decompressor.unused_data:
            raise zlib.error("The compressed answer has data after its end")
    if not (is_empty or decompressor.eof):
        raise EOFError


class _ChunkFile(io.RawIOBase):
    """Presents chunks as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._rest or next(self._chunks, b"")
        size = min(len(chunk), len(buffer))
        buffer[:size], self._rest = chunk[:size], chunk[size:]
        return size
