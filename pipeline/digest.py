"""Hashes: short ones for the names of objects, and whole ones of content."""

import hashlib
from io import BufferedIOBase


def digest(*parts: object) -> str:
    text = "\0".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


def sha256_of(reader: BufferedIOBase) -> str:
    reader.seek(0)
    return hashlib.file_digest(reader, "sha256").hexdigest()
