"""How a run ended."""

from dataclasses import dataclass, field

from pipeline.records import TitleRow


@dataclass
class Summary:
    dest: str
    titles: list[TitleRow] = field(default_factory=list)
    """Those that this run finished, failed or found waiting."""
    already_done: int = 0
    passed_over: int = 0
    """Hidden files and sidecars."""
    hopeless: int = 0
    """Titles that failed in earlier runs, and were not tried again."""
    left: int = 0
    """Titles that the run did not get to, or through."""
    stopped_by: str | None = None
    """Why any are left."""
    was_cancelled: bool = False
    report: str | None = None
    """Where the page is. None if a file that upreel did not write is in its place."""

    @property
    def done(self) -> list[TitleRow]:
        return [title for title in self.titles if title.status == "done"]

    @property
    def failed(self) -> list[TitleRow]:
        return [title for title in self.titles if title.status == "failed"]

    @property
    def waiting(self) -> list[TitleRow]:
        return [title for title in self.titles if title.status == "waiting"]

    @property
    def others(self) -> dict[str, int]:
        """The titles that were not upscaled, by what became of them."""
        counts = {
            "already done": self.already_done,
            "failed": len(self.failed),
            "waiting": len(self.waiting),
            "skipped (failed before)": self.hopeless,
            "left": self.left,
            "passed over (hidden files and sidecars)": self.passed_over,
        }
        return {what: count for what, count in counts.items() if count}
