import pickle

import pytest

from pipeline.errors import StorageError, UsageError
from pipeline.storage import open_store, split_location
from pipeline.storage.s3 import S3Store

AWKWARD = "a b/ü 100%#[x]+?.mp4"


def test_objects_can_be_written_listed_read_and_deleted(store):
    for key in (AWKWARD, "a b/c", "a bc"):
        store.write(key, key.encode())
    assert {entry.key for entry in store.list("a b/")} == {AWKWARD, "a b/c"}
    assert pickle.loads(pickle.dumps(store)).read(AWKWARD) == AWKWARD.encode()
    assert store.stat("a bc") in store.list()
    store.delete([AWKWARD, "never there"])
    assert store.stat(AWKWARD) is None
    assert list(store.list("nothing/")) == []


def test_a_failed_write_leaves_the_old_object(store):
    def write_half():
        with store.writing("key") as path:
            path.write_bytes(b"half")
            raise KeyboardInterrupt

    store.write("key", b"old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [store.read(entry.key) for entry in store.list()] == [b"old"]


def test_a_reader_seeks_across_blocks(store):
    content = bytes(range(251)) * 20_000
    store.write("big", content)
    with store.open("big") as reader:
        reader.seek(2_097_000)
        assert reader.read(1000) == content[2_097_000:2_098_000]
        reader.seek(-5, 2)
        assert reader.read() == content[-5:]


def test_a_missing_object_is_named(store):
    with pytest.raises(StorageError, match="absent"):
        store.open("absent")


def test_a_reader_never_mixes_two_versions_of_an_object(bucket):
    bucket.write("key", b"one")
    with bucket.open("key") as reader:
        bucket.write("key", b"two")
        with pytest.raises(StorageError):
            reader.read()


def test_locations():
    assert (
        open_store("s3://bucket/a/b/") == open_store("s3://bucket/a/b") == S3Store("bucket", "a/b/")
    )
    assert split_location("s3://bucket/a/b.mp4") == (S3Store("bucket", "a/"), "b.mp4")
    assert split_location("s3://bucket") == (S3Store("bucket"), "")
    with pytest.raises(UsageError) as refusal:
        split_location("https://example.org/a.mp4?Signature=secret")
    assert "secret" not in str(refusal.value)
