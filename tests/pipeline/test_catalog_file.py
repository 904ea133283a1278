import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import upreel
from pipeline.catalog import read_catalog
from pipeline.errors import UsageError
from pipeline.records import TitleRow
from pipeline.report.page import refresh_report
from pipeline.settings import Settings
from pipeline.storage import FolderStore
from pipeline.tables import write_rows, writing_table
from tests.footage import pan, write_video
from tests.stages import PLAIN, finish, keys, pending, rows

CLEAN = "source,output,scale,aspect,Shelf\na.mp4,,,,B 12\nreels/é b.mov,best/b,4,1.85,=1+1\n"
RECORDS = [
    {"source": "a.mp4", "output": None, "scale": None, "aspect": None, "Shelf": "B 12"},
    {"source": "reels/é b.mov", "output": "best/b", "scale": 4.0, "aspect": 1.85, "Shelf": "=1+1"},
]


@pytest.fixture
def folder(tmp_path):
    for name in ("a.mp4", "reels/é b.mov"):
        write_video(tmp_path / "in" / name, pan(2, 32, 32))
    return tmp_path / "in"


def read(folder, content, name="catalog.csv", common=None):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    catalog = read_catalog(str(folder / name), FolderStore(folder / "out"), common or Settings())
    return [
        (own.title.name, own.title.output_name(".x"), own.settings, dict(own.title.carried))
        for own in catalog.named([])
    ]


EXPECTED = [
    ("a.mp4", "a.x", Settings(), {"Shelf": "B 12"}),
    ("reels/é b.mov", "best/b.x", Settings(scale=4, aspect="37:20"), {"Shelf": "=1+1"}),
]
EXCEL = CLEAN.replace(",", ";").replace("1.85", "1,85").replace("\n", "\r\n")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + EXCEL,
        EXCEL.encode("cp1252"),
        "sep=;\r\n" + EXCEL,
        "Reels to do, by source;;;;\r\n;;;;\r\n" + EXCEL + ";;;;\r\n\r\n",
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , ").replace("source", "\xa0PATH"),
        CLEAN.replace("reels/", ".\\reels\\")
        .replace(",4,", ",4.0,")
        .replace("a.mp4,,", "a.mp4,,N/A"),
        CLEAN.replace("source,output,scale", '"File","Output name","Scale"') + "a.mp4,,,,B 12\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(folder, content):
    assert read(folder, content) == EXPECTED


def test_parquet_json_lines_and_plain_lists(folder):
    pq.write_table(pa.Table.from_pylist(RECORDS), sink := pa.BufferOutputStream())
    assert read(folder, sink.getvalue().to_pybytes(), "c.parquet") == EXPECTED
    assert read(folder, "\n\n".join(map(json.dumps, RECORDS)), "c.jsonl") == EXPECTED
    listed = read(folder, f'My list\n\n a.mp4 \n# gone.mp4\n"{folder}/reels/é b.mov"\n', "c.txt")
    assert [name for name, *_ in listed] == ["a.mp4", "reels/é b.mov"]


def test_a_row_wins_over_the_command_and_over_what_cannot_go_with_it(folder):
    common = Settings(height=720, crf=20, steps=3)
    (_, _, first, _), (_, _, second, _) = read(
        folder, "file,scale,codec,model\na.mp4\nreels/é b.mov,3,FFV1,Lanczos", common=common
    )
    assert (first, second) == (common, Settings(scale=3, codec="ffv1", model="lanczos"))


def test_every_fault_is_named_by_row_and_column(folder):
    lines = [
        "Title",
        "source,Scale,output",
        "a.mp4,5,",
        "",
        "a.mp4,2,../../x",
        ",2,y",
        "https://me:secret@host/a.mp4?sig=secret,,",
    ]
    with pytest.raises(UsageError) as caught:
        read(folder, "\n".join(lines))
    places = [fault.split(": ")[0].split(", ", 1)[1] for fault in caught.value.args]
    assert places == [
        "row 3, column Scale",
        "row 5, column output",
        "row 6, column source",
        "row 7, column source",
    ]
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "name", ["/etc/x", "../x", "a/../../x", "..\\x", "C:\\x", "~/x", "s3://other/x", "a//b", ".."]
)
def test_an_output_cannot_leave_the_destination(folder, name):
    with pytest.raises(UsageError, match="row 2, column output"):
        read(folder, f"source,output\na.mp4,{name}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,scale\na.mp4,2\nb.mp4,3", "no column is called source"),
        ("source,sacle\na.mp4,2", "did you mean scale"),
        ("source,scale\na.mp4,2\na.mp4,4", "row 3, column source: has the same output as row 2"),
        ("source,output\na.mp4,x\nreels/é b.mov,X", "another title has the output"),
        ("source\ngone.mp4", "row 2, column source: .*gone.mp4: no such file"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(folder, content, cause):
    with pytest.raises(UsageError, match=cause):
        read(folder, content)


def test_cells_are_carried_into_titles_and_follow_the_catalog(folder, store):
    catalog = folder / "catalog.csv"
    catalog.write_text(
        "source,output,Shelf,Title,link\na.mp4,,1,A,https://u:p@h/a?X-Amz-Signature=1\na.mp4,again.mkv,2\ngone.mp4,,3"
    )
    finish(catalog, store)
    assert keys(store, "videos/") == ["videos/a.mp4", "videos/again.mkv"]
    found = {
        row["Shelf"]: (row["title"], row["status"], row["catalog_title"], row["link"])
        for row in rows(store, "titles")
    }
    assert found == {
        "1": ("a.mp4", "done", "A", "https://h/a"),
        "2": ("a.mp4 → again", "done", None, None),
        "3": ("gone.mp4", "failed", None, None),
    }
    catalog.write_text("source,Shelf,Year\na.mp4,9,1931")
    assert pending(catalog, store) == []
    found = sorted((row["Shelf"], row["Year"]) for row in rows(store, "titles"))
    assert found == [("2", None), ("3", None), ("9", "1931")]


def test_a_catalog_on_s3_names_sources_beside_it(folder, bucket, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.bucket.mock_endpoint)
    FolderStore(folder).copy_to(bucket, "a.mp4")
    bucket.write("lists/c.csv", f"uri\n../a.mp4\n{folder}/reels/é b.mov".encode())
    first, second = upreel.plan(bucket.url("lists/c.csv"), tmp_path / "out", PLAIN).titles
    assert (first.title, first.source, first.action) == ("a.mp4", bucket.url("a.mp4"), "upscale")
    assert (second.title, second.action) == (f"{folder}/reels/é b.mov"[1:], "upscale")


def test_the_report_takes_shards_that_do_not_yet_have_the_same_columns(tmp_path):
    store, row = FolderStore(tmp_path / "out"), TitleRow("a", "failed", carried={"Shelf": "B 12"})
    write_rows(store, "metrics/titles/x.parquet", TitleRow, [TitleRow("b", "failed")])
    with writing_table(store, "metrics/titles/y.parquet", TitleRow, ["Shelf"]) as table:
        table.add_rows([row])
    refresh_report(store)
    assert b'{"Shelf":"B 12"}' in store.read("report.html")
