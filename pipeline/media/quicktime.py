"""Writing languages into a finished QuickTime file.

FFmpeg knows only the old Macintosh codes there, and drops any other, such as `deu`.
"""

import struct
from collections.abc import Iterator, Sequence
from io import SEEK_END, BufferedIOBase


def set_languages(file: BufferedIOBase, languages: Sequence[str | None]) -> None:
    """Of the first tracks, in order."""
    headers = list(_find(file, 0, file.seek(0, SEEK_END), [b"moov", b"trak", b"mdia", b"mdhd"]))
    for end, language in zip(headers, languages, strict=False):
        if language and len(language) == 3 and language.isascii() and language.isalpha():
            a, b, c = (letter - 0x60 for letter in language.lower().encode())
            file.seek(end - 4)
            file.write((a << 10 | b << 5 | c).to_bytes(2))


def _find(file: BufferedIOBase, start: int, stop: int, names: list[bytes]) -> Iterator[int]:
    """The end of each atom that has this path of names."""
    while start < stop:
        file.seek(start)
        size, name, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16))
        end = start + (long_size if size == 1 else size)
        if name == names[0]:
            yield from _find(file, start + 8, end, names[1:]) if names[1:] else [end]
        start = end
