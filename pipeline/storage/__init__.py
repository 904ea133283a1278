"""Folders and S3 prefixes behind one interface."""

import posixpath
import re
from pathlib import Path, PurePosixPath

from pipeline.errors import UsageError
from pipeline.storage.base import Entry, Store
from pipeline.storage.folder import FolderStore

__all__ = ["Entry", "FolderStore", "Store", "beside", "find_file", "open_store", "split_location"]


def open_store(location: str) -> Store:
    """The store rooted at a folder or an `s3://` prefix."""
    scheme, separator, rest = location.partition("://")
    if not separator:
        return FolderStore(Path(location).expanduser().resolve())
    if scheme.lower() != "s3":
        # The rest of a URL may hold a signature, so it is not repeated.
        raise UsageError(f"{scheme}:// is not supported: give a path or an s3:// URL")
    # Imported here, so that local work needs no boto3.
    from pipeline.storage.s3 import Bucket, S3Store

    bucket, _, prefix = rest.partition("/")
    if not re.fullmatch(r"[\w.-]+", bucket):
        raise UsageError("s3:// must be followed by a bucket's name, with no credentials")
    return S3Store(Bucket(bucket), prefix.removesuffix("/") + "/" if prefix else "")


def split_location(location: str) -> tuple[Store, str]:
    """The store that would hold `location` as one object, and its key, if it can be one."""
    if "://" not in location:
        path = PurePosixPath(Path(location).expanduser().absolute().as_posix())
        return open_store(str(path.parent)), path.name
    parent, _, key = location.rpartition("/")
    return (open_store(location), "") if parent.endswith("/") else (open_store(parent), key)


def beside(file: str, location: str) -> str:
    """`location`, if it is relative, as seen from the folder or prefix that holds `file`."""
    if not file or "://" in location or location.startswith(("/", "~/")):
        return location
    scheme, separator, path = file.rpartition("://")
    return (
        scheme + separator + posixpath.normpath(posixpath.join(posixpath.dirname(path), location))
    )


def find_file(location: str) -> tuple[Store, Entry]:
    store, key = split_location(location)
    if not key or (entry := store.stat(key)) is None:
        raise UsageError(f"{location}: no such file")
    return store, entry
