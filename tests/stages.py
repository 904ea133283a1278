"""The stages in the order that the flow calls them, with no services."""

from benchmarks.rig import titles
from pipeline.backlog import open_backlog
from pipeline.datasets import refresh_summaries
from pipeline.engine import load_engine
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.stages.publish import publish
from pipeline.stages.scan import scan
from pipeline.stages.segment import upscale_segment

QUICK = Settings(steps=2, codec="ffv1")
PLAIN = Settings(model="lanczos")


def pending(source, dest, settings=PLAIN, **selection):
    with open_backlog(str(source), dest, settings, Selection(**selection), False) as backlog:
        return backlog.jobs


def upscaled(job, order=list):
    plan = scan(job, engine := load_engine("cpu"))
    for index in order(plan.missing_segments()):
        upscale_segment(plan, index, engine)
    return plan


def upscaled_plan(source, dest, settings=PLAIN, order=list):
    return upscaled(*pending(source, dest, settings), order)


def finish(source, dest, settings=PLAIN):
    return [publish(upscaled(job)) for job in pending(source, dest, settings)]


def rows(store, name):
    refresh_summaries(store)
    return titles.rows(store, name)


def keys(store, prefix=""):
    return [entry.key for entry in store.list(prefix)]
