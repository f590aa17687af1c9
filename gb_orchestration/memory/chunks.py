"""Splitting a long text into overlapping chunks, at the largest boundary that fits."""

import math
import re
from dataclasses import dataclass

CHUNK_TOKENS = 1024
OVERLAP = 0.2
BYTES_PER_TOKEN = 3.5  # an estimate, so that the chunks are the same whichever model reads them

# Paragraphs, sentences, words, and at the least the first byte of a character.
_BOUNDARIES = [re.compile(pattern) for pattern in (rb"\n\s*\n", rb"[.!?]\s+|\n", rb"\s+", rb"(?=[^\x80-\xbf])")]


@dataclass(frozen=True)
class Chunk:
    """Part of a text. Offsets count the UTF-8 bytes of the trimmed text."""

    text: str
    start_offset: int
    end_offset: int
    tokens: int
    overlap_tokens: int


def split(text: str, size: int = CHUNK_TOKENS) -> list[Chunk]:
    """Chunks of at most `size` tokens that cover the text."""
    data, room = text.strip().encode(), int(size * BYTES_PER_TOKEN)
    chunks: list[Chunk] = []
    start = covered = 0
    while covered < len(data):
        end = len(data) if len(data) - start <= room else _cuts(data, start + room // 2, start + room)[-1]
        chunks.append(Chunk(data[start:end].decode(), start, end, _tokens(end - start), _tokens(covered - start)))
        covered = end
        start = _cuts(data, end - int(room * OVERLAP), end - 1)[0] if end < len(data) else end
    return chunks


def _cuts(data: bytes, low: int, high: int) -> list[int]:
    """The boundaries of the largest kind that lie between two offsets."""
    found = ([cut.end() for cut in boundary.finditer(data, low, high)] for boundary in _BOUNDARIES)
    return next(filter(None, found))


def _tokens(size: int) -> int:
    return math.ceil(size / BYTES_PER_TOKEN)
