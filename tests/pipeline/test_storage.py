"""One contract for folders and for each S3 server, and then what only S3 can do wrong."""

import hashlib
import io
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.digest import HashingReader
from pipeline.errors import (
    InColdStorage,
    NoAccess,
    ObjectChanged,
    StorageError,
    StorageUnavailable,
    UsageError,
)
from pipeline.storage import FolderStore, folder, open_store, split_location
from pipeline.storage.s3 import Bucket, S3Store, draft
from pipeline.storage.s3 import bucket as requests

AWKWARD = "a b/ü 100%#[x]+?.mp4"
MIB = 1 << 20


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(draft, "PART_BYTES", 5 * MIB)


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)


def noise(size):
    return random.Random(0).randbytes(size)


def open_uploads(store, key):
    """MinIO lists them only by their whole key."""
    reply = store.bucket.request("list_multipart_uploads", Prefix=store.prefix + key)
    return reply.get("Uploads", [])


def test_objects_can_be_written_listed_read_and_deleted(any_store):
    store = any_store
    for key in (AWKWARD, "a b/c", "a bc"):
        store.write(key, key.encode())
    assert [entry.key for entry in store.list("a b/")] == ["a b/c", AWKWARD]
    assert [entry.key for entry in store.list("a b/ü")] == [AWKWARD]
    assert pickle.loads(pickle.dumps(store)).read(AWKWARD) == AWKWARD.encode()
    assert store.stat("a bc") in store.list()
    store.delete([AWKWARD, "never there"])
    assert store.stat(AWKWARD) is None
    assert list(store.list("nothing/")) == []
    with pytest.raises(StorageError, match="absent"):
        store.read("absent")


def test_a_listing_has_every_page(any_bucket):
    keys = [f"{number:04d}" for number in range(1010)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(any_bucket.write, keys, repeat(b"")))
    assert [entry.key for entry in any_bucket.list()] == keys


@pytest.mark.parametrize("size", [4, 22 * MIB])
def test_a_failed_write_leaves_the_old_object_and_nothing_else(any_store, size):
    def write_half():
        with any_store.writing("key") as file:
            file.write(bytes(size))
            raise KeyboardInterrupt

    any_store.write("key", b"old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [any_store.read(entry.key) for entry in any_store.list()] == [b"old"]
    assert isinstance(any_store, FolderStore) or not open_uploads(any_store, "")


def test_a_large_draft_can_be_mended_and_read_back_before_it_appears(any_store):
    model, content = io.BytesIO(), noise(27 * MIB)
    with any_store.writing("big") as file:
        for own in (model, file):
            own.seek(100)
            own.write(content)
            for place in (7, 5 * MIB - 2, 26 * MIB):
                own.seek(place)
                own.write(b"mend")
            own.seek(0)
        assert file.read() == model.getvalue()
        assert any_store.stat("big") is None
        for own in (model, file):
            own.seek(9)
            own.write(b"later")
    assert [entry.key for entry in any_store.list()] == ["big"]
    with any_store.open("big") as reader:
        reader.seek(-5, 2)
        assert reader.read() == content[-5:]
        reader.seek(0)
        assert reader.read() == model.getvalue()


def test_deleting_what_a_killed_writer_left_aborts_its_upload(any_bucket):
    killed = draft.Draft(any_bucket.bucket, any_bucket.prefix + "key", any_bucket.prefix + "work/")
    killed.write(bytes(16 * MIB))
    staged = killed._staged_key.removeprefix(any_bucket.prefix)
    killed._upload._parts[0].result()
    assert open_uploads(any_bucket, staged)
    any_bucket.delete([entry.key for entry in any_bucket.list("work/")])
    assert not open_uploads(any_bucket, staged)


def test_a_reader_never_mixes_two_versions_of_an_object(any_store):
    any_store.write("key", b"one")
    entry = any_store.stat("key")
    any_store.write("key", b"other")
    with pytest.raises(ObjectChanged), any_store.reading(entry) as reader:
        reader.read()


def test_a_reader_fetches_little_more_than_it_is_asked_for(proxied, proxy):
    proxied.write("big", content := noise(12 * MIB))
    with proxied.open("big") as reader:
        reader.seek(5 * MIB)
        assert b"".join(reader.read(32768) for _ in range(64)) == content[5 * MIB : 7 * MIB]
    assert sum(request.reply_bytes for request in proxy.requests) < 2.7 * MIB


@pytest.mark.usefixtures("no_pauses")
@pytest.mark.parametrize("trouble", ["error", "throttle", "cut request", "cut reply"])
def test_trouble_that_passes_is_outlasted_and_trouble_that_stays_is_named(proxied, proxy, trouble):
    verdicts = chain.from_iterable(repeat([trouble, trouble, "pass"]))
    proxy.judge = lambda request: next(verdicts)
    proxied.write("key", content := noise(MIB))
    with proxied.open("key") as reader:
        assert reader.read() == content
    proxy.judge = lambda request: trouble
    with pytest.raises(StorageUnavailable, match="key"):
        proxied.read("key")


@pytest.mark.usefixtures("no_pauses")
def test_a_part_that_is_garbled_on_its_way_is_not_stored(checking_bucket, proxy_to):
    proxy, store = proxy_to(checking_bucket)
    proxy.judge = lambda request: "garble" if "partNumber=1" in request.line else "pass"
    with pytest.raises(StorageError):
        store.write("key", noise(22 * MIB))
    assert list(store.list()) == []


def test_credentials_that_expire_are_read_again(bucket, proxy, tmp_path, monkeypatch):
    def issue(name):
        file.write_text(f"[default]\naws_access_key_id={name}\naws_secret_access_key=hush")

    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file := tmp_path / "credentials"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    requests._forget_clients()
    store = open_store(bucket.url())
    issue("first")
    store.write("key", b"content")
    proxy.judge = lambda request: "expired" if request.access_key == "first" else "pass"
    with pytest.raises(NoAccess, match="ExpiredToken"):
        store.read("key")
    issue("second")
    assert store.stat("key").size == 7
    file.unlink()
    requests._forget_clients()
    with pytest.raises(NoAccess, match="credentials"):
        store.read("key")
    requests._forget_clients()


def test_a_missing_bucket_is_no_passing_fault(any_bucket):
    with pytest.raises(NoAccess, match="absent"):
        list(S3Store(replace(any_bucket.bucket, name="absent")).list())


def test_a_cold_object_is_read_only_once_it_is_thawed(bucket):
    bucket.bucket.request("put_object", Key=bucket.prefix + "a", Body=b"x", StorageClass="GLACIER")
    assert bucket.stat("a").temperature == "cold"
    with pytest.raises(InColdStorage):
        bucket.read("a")
    bucket.thaw("a")
    assert (bucket.stat("a").temperature, bucket.read("a")) == ("warm", b"x")


def test_a_full_disk_is_a_passing_fault_that_names_the_object(tmp_path):
    with pytest.raises(StorageUnavailable, match=r"film\.mp4: No space"):
        folder._File("/dev/full", "w", tmp_path / "film.mp4").write(b"x")


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 100))))
def test_a_file_is_hashed_however_it_is_read(reads):
    reader = HashingReader(io.BytesIO(content := noise(250)))
    for place, size in reads:
        reader.seek(place)
        assert reader.read(size) == content[place : place + size]
    assert reader.sha256() == hashlib.sha256(content).hexdigest()


def test_locations():
    folder = S3Store(Bucket("bucket"), "a/")
    assert open_store("s3://bucket/a/") == open_store("s3://bucket/a") == folder
    assert split_location("s3://bucket/a/b.mp4") == (folder, "b.mp4")
    assert split_location("s3://bucket") == (S3Store(Bucket("bucket")), "")
    for location in ("https://example.org/a.mp4?Signature=secret", "s3://key:secret@bucket/a"):
        with pytest.raises(UsageError) as refusal:
            split_location(location)
        assert "secret" not in str(refusal.value)
