"""Several runs on one destination, and cleaning up after them."""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from pipeline import presence
from pipeline.cleaning import clean
from pipeline.errors import ObjectChanged, UsageError
from pipeline.presence import Claimed, Presence
from pipeline.settings import Settings
from pipeline.stages.publish import publish
from tests.stages import finish, keys, pending, upscaled, upscaled_plan

TITLE = "0" * 16 + "-" + "1" * 8
DRAFT = f".{'a' * 32}.partial"


def test_no_two_runs_hold_a_title_at_once(store):
    holders, most = [], []

    def contend(seed):
        rng = random.Random(seed)
        with Presence(store) as run:
            while True:
                with suppress(Claimed), run.claiming(TITLE):
                    holders.append(run)
                    time.sleep(0.05)
                    most.append(len(holders))
                    return holders.remove(run)
                time.sleep(rng.random() / 50)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(contend, range(4)))
    assert most == [1] * 4
    assert keys(store) == []


def test_the_claim_of_a_process_that_has_ended_is_taken_at_once(store):
    with Presence(store) as one, one.claiming(TITLE), Presence(store) as other:
        with pytest.raises(Claimed), other.claiming(TITLE):
            pass
        (ended := subprocess.Popen([sys.executable, "-c", ""])).wait()
        about = json.loads(store.read(one.key)) | {"pid": ended.pid}
        store.write(one.key, json.dumps(about).encode())
        with other.claiming(TITLE) as (claim, _):
            assert keys(store, f"work/{TITLE}/") == [claim]


def test_a_run_that_fell_silent_loses_its_title_and_cannot_publish_it(source, folder, monkeypatch):
    (job,) = pending(source, folder)
    with Presence(folder) as one, one.claiming(job.title.id) as (claim, _):
        plan = upscaled(replace(job, claim_key=claim))
        monkeypatch.setattr(presence, "SILENCE_UNTIL_DEAD_S", 0.001)
        with Presence(folder) as other, other.claiming(job.title.id), pytest.raises(ObjectChanged):
            publish(plan)
    assert keys(folder, "videos/") == plan.missing_segments() == []


def test_finishing_keeps_the_segments_of_other_settings(source, folder):
    theirs = upscaled_plan(source, folder, Settings(model="lanczos", scale=3))
    finish(source, folder)
    assert pending(source, folder) == theirs.missing_segments() == []


def test_clean_removes_only_what_no_run_needs(source, store):
    upscaled_plan(source, store, Settings(model="lanczos", scale=3))
    finish(source, store)
    time.sleep(1.1)  # S3 counts whole seconds
    resumable = upscaled_plan(source, store, Settings(model="lanczos", scale=4))
    strangers = ["work/notes.txt", f"{resumable.prefix}1.video", "videos/" + DRAFT, "work/runs/x"]
    for key in strangers:
        store.write(key, b"theirs")
    wanted = [key for key in keys(store) if "work/" not in key or resumable.prefix in key]
    wanted = sorted({*wanted, *strangers})
    for key in ("work/" + DRAFT, f"work/{TITLE}/{DRAFT}", f"work/{TITLE}/{'b' * 16}.0.claim"):
        store.write(key, b"ours")

    cleaned = clean(store, unfinished=False)
    assert (keys(store), cleaned.files) == (wanted, 8)
    assert cleaned.kept_size > 0
    with Presence(store) as run, run.claiming(resumable.job.title.id):
        assert clean(store, unfinished=True).busy_titles == 1
    assert keys(store) == wanted
    clean(store, unfinished=True)
    assert keys(store, "work/") == sorted(key for key in strangers if "work/" in key)


def test_clean_refuses_a_place_that_is_no_destination(folder):
    with pytest.raises(UsageError, match="no run"):
        clean(folder, unfinished=True)
    assert not folder.root.exists()
