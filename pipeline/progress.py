"""How a run tells its user what is going on."""

from pipeline.records import TitleRow


class Progress:
    """Ignores everything; subclass it to listen. Methods are called from several threads."""

    def started(self, source_bytes: dict[str, int]) -> None:
        """These titles, of these sizes, are to be done."""

    def scanned(self, title: str, frames: int) -> None:
        """So many of a title's frames are left to upscale. Said again if it starts again."""

    def advanced(self, frames: int) -> None:
        """So many more frames are upscaled; fewer, where a segment starts again."""

    def noted(self, text: str) -> None:
        """Something is holding the run up, or has gone wrong and is being mended."""

    def finished(self, title: str, row: TitleRow | None) -> None:
        """A title has ended. There is no row if it turned out to need no work."""
