import json

import pytest


def settings_of(upreel, tmp_path, options="", **env):
    result = upreel(f"upscale in.mp4 out.mkv --receipt r.json {options}", **env)
    assert result.exit_code == 0, result.stderr
    return json.loads((tmp_path / "r.json").read_text())["settings"]


def test_an_option_wins_over_the_environment_and_that_over_the_file(upreel, tmp_path):
    text = '[Settings]\r\nModel = "Lanczos"\r\nscale = 4\r\ncrf = "20"\r\nseed = 1'
    text += '\r\n[compute]\r\nray-address = "x"'
    (tmp_path / "c.toml").write_text(text, encoding="utf-8-sig")
    own = settings_of(
        upreel,
        tmp_path,
        "--config c.toml --height 96",
        UPREEL_CRF="22",
        UPREEL_SCALE="3",
        UPREEL_SECRET="x",
    )
    assert [own[key] for key in ("model", "scale", "height", "crf", "seed")] == [
        "lanczos",
        2,
        96,
        22,
        1,
    ]
    assert settings_of(upreel, tmp_path, UPREEL_CONFIG="c.toml")["scale"] == 4


@pytest.mark.parametrize(
    ("text", "env", "message"),
    [
        ("preste = 'fast'", {}, "c.toml: there is no setting preste; did you mean preset?"),
        ("scale = 7", {}, "c.toml: scale: should be 2, 3 or 4, not 7"),
        ("preset = fast", {}, "c.toml: is not TOML"),
        ("", {"UPREEL_SCLAE": "2"}, "did you mean UPREEL_SCALE?"),
        ("", {"UPREEL_CODEC": "divx"}, "UPREEL_CODEC: should be"),
    ],
)
def test_a_slip_is_named_where_it_was_made(upreel, tmp_path, text, env, message):
    (tmp_path / "c.toml").write_text(text)
    result = upreel("upscale in.mp4 out.mkv --config c.toml", **env)
    assert result.exit_code == 2
    assert message in result.stderr
