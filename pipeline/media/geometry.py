"""Rectangles within a frame."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Box:
    """In pixels from the frame's top left corner. `bottom` and `right` lie just outside."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def whole(cls, height: int, width: int) -> "Box":
        return cls(0, 0, height, width)

    @property
    def size(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def resized(self, frame: tuple[int, int], new_frame: tuple[int, int]) -> "Box":
        """The smallest box that covers this one in a frame of another height and width."""
        (height, width), (new_height, new_width) = frame, new_frame
        return Box(
            self.top * new_height // height,
            self.left * new_width // width,
            -(-self.bottom * new_height // height),
            -(-self.right * new_width // width),
        )

    def on_grid(self, step: int) -> "Box":
        """Starting on multiples of `step`, unless too little would be left."""
        top, left = (-(-start // step) * step for start in (self.top, self.left))
        aligned = Box(top, left, self.bottom, self.right)
        return aligned if min(aligned.size) >= 2 * step else self
