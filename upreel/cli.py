"""The command line. Heavy libraries load inside commands, so that `--help` is instant."""

import typer

from upreel.commands import archive, research, video

app = typer.Typer(
    help="Upscale videos faithfully: measure their blur and noise, train on them, keep the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for panel, commands in (
    ("One video", video.COMMANDS),
    ("An archive", archive.COMMANDS),
    ("Research", research.COMMANDS),
):
    for command in commands:
        app.command(rich_help_panel=panel)(command)
