"""Text files, gzipped or not, in UTF-8, UTF-16 or Windows-1252."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.arrays.packed import is_gzip, unpacked
from parallel_nn.data.arrays.stacks import BLOCK_BYTES, LARGE_BYTES
from parallel_nn.data.dataset import reading
from parallel_nn.errors import InputError
from parallel_nn.resources.memory import require_memory

_PARSING_GROWTH = 12
_LINE_FEED, _RETURN = 10, 13
_LONGEST_CELL_LINES = 1000


class TextFile(NamedTuple):
    path: Path
    encoding: str
    size: int
    """In bytes, unpacked."""
    most_lines: int

    def pieces(self, size: int) -> Iterator[tuple[str, bool]]:
        """The text in pieces of about `size` characters that end outside quotes, and whether each is the last."""
        with reading(self.path, "a text file"), io.TextIOWrapper(unpacked(self.path), self.encoding) as file:
            ahead = ""
            while text := ahead + file.read(size) + file.readline(8 * size):
                quotes = text.count('"') if '"' in text else 0
                for _ in range(_LONGEST_CELL_LINES):
                    if quotes % 2 == 0 or not (line := file.readline(size)):
                        break
                    text, quotes = text + line, quotes + line.count('"')
                ahead = file.read(size // 4)
                if last := len(ahead) < size // 4:  # a short end is joined on, so that a footer is in one piece
                    text, ahead = text + ahead, ""
                elif not text.endswith("\n"):
                    raise InputError(f"{self.path} has a line of over {8 * size:,} characters. Give each row a line.")
                if "\0" in text:
                    raise InputError(f"{self.path} is not text: it has zero bytes in it. Save it as UTF-8.")
                yield text.removeprefix("\ufeff"), last


def survey(path: Path) -> TextFile:
    """One quick pass over a text file. gzip declares no size that can be trusted, so that is counted too."""
    size, lines, telling = 0, 0, b""
    with reading(path, "a text file"), unpacked(path) as file:
        most = max(LARGE_BYTES, limits.TEXT_RATIO * path.stat().st_size) if is_gzip(path) else np.inf
        while block := file.read(BLOCK_BYTES):
            if not telling and not block.isascii():
                block = telling = block + (b"" if b"\0" in block else file.readline(BLOCK_BYTES))
            if (size := size + len(block)) > most:
                raise InputError(
                    f"{path} unpacks to over {limits.TEXT_RATIO} times its size, the limit. Unpack it first."
                )
            codes = np.frombuffer(block, np.uint8)
            lines += 1 + int(np.count_nonzero(codes == _LINE_FEED))
            if b"\r" in block:
                lines += int(np.count_nonzero((codes[:-1] == _RETURN) & (codes[1:] != _LINE_FEED)))
    return TextFile(path, _encoding(path, telling) if telling else "utf-8", size, lines)


def read_text(path: Path) -> str:
    """A whole text file, if there is the memory to parse it."""
    file = survey(path)
    require_memory(_PARSING_GROWTH * file.size, f"Reading {path}", "Save the data as .npy or .h5.")
    return "".join(text for text, _ in file.pieces(file.size + 4))


def _encoding(path: Path, sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # Tables are no prose, so no reading is refused for looking odd. Nearly any bytes are valid Windows-1252.
    valid = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=99, preemptive_behaviour=False)
    if not valid:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return min((match.encoding for match in valid), key="cp1252".__eq__)
