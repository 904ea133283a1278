"""Which titles of a catalog a run takes up. None of this changes an output."""

from fnmatch import fnmatchcase

from pydantic import BaseModel, NonNegativeFloat, PositiveInt


class Selection(BaseModel, frozen=True, extra="forbid"):
    limit: PositiveInt | None = None
    """Stop after this many titles that need work."""
    redo: list[str] = []
    """Titles to do again: their paths under the source, folders, or patterns with * and ?."""
    restore: bool = False
    """Ask S3 to thaw sources in cold storage, which costs money."""
    skip_hopeless: bool = False
    """Leave a title that was refused, or has failed three times, until it or a setting changes."""
    settle_seconds: NonNegativeFloat = 0
    """A file must have stayed unchanged this long; otherwise it is still being copied in."""

    def redo_patterns_of(self, title: str) -> list[str]:
        def selects(pattern: str) -> bool:
            pattern = pattern.removeprefix("./").replace("[", "[[]")  # brackets are text
            return fnmatchcase(title, pattern) or fnmatchcase(title, pattern.rstrip("/") + "/*")

        return list(filter(selects, self.redo))
