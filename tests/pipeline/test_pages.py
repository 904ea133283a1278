"""The report and the preview, in Chromium."""

import csv
import os
import re
import shutil
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect, sync_playwright

import upreel
from benchmarks.rig.planting import FAULTS, plant
from pipeline.report import page as report
from pipeline.storage import FolderStore
from tests.footage import pan, shots, write_video
from tests.stages import finish, rows

HOSTILE = ["<script>document.title='lost'<", '=1+1 "><img src=x onerror=alert(1)> #?%20']


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=flags, chromium_sandbox=os.getuid() != 0
        )


@pytest.fixture(params=[1280, 380])
def opened(request, browser):
    """Opens a page at desktop or phone width. It must stay offline, quiet and within its width."""
    page, faults = (
        browser.new_page(viewport={"width": request.param, "height": 800}, offline=True),
        [],
    )
    for event in ("pageerror", "dialog", "console", "requestfailed"):
        page.on(event, lambda what: faults.append(str(what)))

    def go(path):
        page.goto(path.as_uri())
        return page

    yield go
    assert faults == []
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    assert (page.title().split()[0], page.locator("script").count()) == ("upreel", 2)
    page.close()


@pytest.fixture(scope="module")
def dest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    store, quick = FolderStore(folder / "out"), upreel.Settings(preset="fast", steps=1)
    for seed, name in enumerate([*HOSTILE, "plain"]):
        write_video(folder / f"in/{name}.mp4", pan(6, 96, 128, seed))
    with (folder / "in/catalog.csv").open("w") as file:
        listed = [[f"{name}.mp4", "</script><b>x"] for name in [*HOSTILE, "plain", "<b>gone"]]
        csv.writer(file).writerows([["source", "note"], *listed])
    finish(folder / "in/catalog.csv", store, quick)
    for fault in FAULTS:
        with plant(
            fault,
            write_video(folder / "sharp.mkv", pan(30, 192, 256, step=(0, 4)), codec="ffv1"),
            folder / fault,
        ) as source:
            finish(source, store, quick)
    assert report.refresh_report(store)
    return store


def test_the_report_puts_failures_and_planted_faults_first(dest, opened):
    page = opened(dest.root / "report.html")
    names = page.locator("summary b").all_inner_texts()
    assert names[0] == "<b>gone.mp4"
    assert sorted(name.partition(".")[0] for name in names[1:5]) == sorted(FAULTS)
    assert sorted(names[5:]) == sorted(f"{name}.mp4" for name in [*HOSTILE, "plain"])
    for fault, words in zip(
        FAULTS, ("combing", "damaged", "oversharpened", "fell back"), strict=True
    ):
        expect(page.locator("summary", has_text=f"{fault}.")).to_contain_text(
            re.compile(f"At 0:00:0.*{words}")
        )


def test_a_title_opens_to_its_slider_and_its_text_stays_text(dest, opened):
    page = opened(dest.root / "report.html")
    page.get_by_label("Find a title").fill("=1+1")
    (title,) = page.locator("#sound details").all()
    title.locator("summary").click()
    expect(title.locator("dd").last).to_have_text("</script><b>x")
    expect(title.locator(".timeline .bars")).to_have_count(5)
    assert (dest.root / unquote(title.locator("a").get_attribute("href"))).is_file()
    title.get_by_role("slider").fill("20")
    expect(title.locator(".before")).to_have_css("clip-path", "inset(0px 90% 0px 0px)")
    assert title.locator(".slider").bounding_box()["width"] == 256
    assert {row["title"] for row in rows(dest, "titles")} >= {f"{name}.mp4" for name in HOSTILE}


def test_pictures_beyond_the_embedded_ones_load_from_beside_the_page(dest, opened, monkeypatch):
    monkeypatch.setattr(report, "_MOST_EMBEDDED", 0)
    dest.delete(["report.html"])
    report.refresh_report(dest)
    picture = opened(dest.root / "report.html").locator(".after").first
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    assert picture.get_attribute("src").startswith("metrics/stills/")


def test_a_page_of_the_users_is_never_replaced(tmp_path):
    store = FolderStore(tmp_path)
    store.write("report.html", b"mine")
    assert (report.refresh_report(store), store.read("report.html")) == (None, b"mine")
    with pytest.raises(upreel.OutputExists):
        upreel.preview(write_video(tmp_path / "a.mp4", pan(2)), tmp_path / "report.html")


@pytest.fixture(scope="module")
def preview(tmp_path_factory):
    folder = tmp_path_factory.mktemp("preview")
    source = write_video(
        folder / f"{HOSTILE[0]}.mp4", shots(20, 20, 20, height=120, width=280), options={"g": "10"}
    )
    return upreel.preview(source, folder / "page.html", upreel.Settings(steps=1))


def test_the_preview_shows_moments_at_full_size_with_each_preset(preview, opened):
    page = opened(preview)
    expect(page.locator("h1")).to_have_text(f"{HOSTILE[0]}.mp4")
    expect(page.locator(".moment")).to_have_count(3)
    first = page.locator(".moment").first
    assert first.locator(".slider").bounding_box()["width"] == 560
    assert first.locator(".grid figcaption").all_inner_texts() == [
        "Lanczos",
        "fast",
        "balanced",
        "best",
    ]
    expect(first).to_contain_text(re.compile("The picture is .*noise or grain", re.DOTALL))
