"""Folders and S3 prefixes behind one interface."""

import re
from pathlib import Path, PurePosixPath

from pipeline.errors import UsageError
from pipeline.storage.base import Entry, Store
from pipeline.storage.folder import FolderStore

__all__ = ["Entry", "FolderStore", "Store", "open_store", "split_location"]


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
