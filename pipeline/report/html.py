"""Making one self-contained page out of a script and its data."""

import base64
import hashlib
import json
from contextlib import suppress
from importlib.resources import files

from pipeline.errors import ObjectChanged
from pipeline.storage import Store

_MARK = b'<!doctype html><meta name="generator" content="upreel">'
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data: file: 'self'"


def page(name: str, data: object) -> bytes:
    """Users' text reaches the page only as JSON, and the scripts set it only as text."""
    folder = files(__package__) / "assets"
    script = "".join((folder / f"{own}.js").read_text("utf-8") for own in ("widgets", name))
    known = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"{_POLICY}; script-src 'sha256-{known}'"
    content = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return (
        _MARK
        + f"""<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>upreel {name}</title><link rel="icon" href="data:,">
<style>{(folder / "style.css").read_text("utf-8")}</style>
<main><noscript>This page needs JavaScript.</noscript></main>
<script type="application/json" id="data">{content}</script>
<script>{script}</script>
""".encode()
    )


def is_ours(store: Store, key: str) -> bool:
    """Whether a page may take that place."""
    with suppress(ObjectChanged), store.open(key) as reader:
        return reader.read(len(_MARK)) == _MARK
    return True


def data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
