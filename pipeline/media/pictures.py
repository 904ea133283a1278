"""Making the schedule's pictures out of a source's frames."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import av
import torch
from torch import Tensor

from pipeline.media.picture import Converter, PictureFormat, to_picture
from pipeline.media.schedule import Make, Schedule
from vsr.colour import Picture
from vsr.models.deinterlacer import Deinterlacer


def frames_needed(schedule: Schedule, pictures: Sequence[int], source_frames: int) -> range:
    ends = (schedule.makes[end].fields(schedule.sources[end]) for end in pictures)
    frames = [frame for fields in ends for frame, _ in fields]
    return range(max(0, min(frames)), min(source_frames, max(frames) + 1))


class PictureMaker:
    def __init__(
        self, form: PictureFormat, deinterlacer: Callable[[], Deinterlacer], device: torch.device
    ) -> None:
        self._form, self._deinterlacer, self._device = form, deinterlacer, device
        self._converter = Converter(form)

    def stream(
        self,
        schedule: Schedule,
        pictures: Iterable[int],
        frames: Iterator[tuple[int, av.VideoFrame]],
    ) -> Iterator[Picture]:
        """`pictures` rise, and the numbered `frames` cover what they need."""
        held: dict[int, av.VideoFrame] = {}
        for number in pictures:
            source, make = schedule.sources[number], schedule.makes[number]
            last = max(frame for frame, _ in make.fields(source))
            while last not in held and (coming := next(frames, None)):
                held[coming[0]] = coming[1]
                held.pop(coming[0] - 3, None)
            yield self.make(source, make, held)

    def make(self, source: int, make: Make, frames: Mapping[int, av.VideoFrame]) -> Picture:
        if make == Make.WHOLE:
            return to_picture(self._converter.planes(frames[source]), self._form, self._device)
        fields = make.fields(source)
        if make.is_field:
            # At a title's ends, the fields on one side stand in for those on the other.
            fields = [
                field if field[0] in frames else other if other[0] in frames else fields[2]
                for field, other in zip(fields, reversed(fields), strict=True)
            ]
        woven = {
            frame: to_picture(
                self._converter.planes_by_field(frames[frame]), self._form, self._device
            )
            for frame in dict(fields)
        }
        given = [(woven[frame], parity) for frame, parity in fields]

        def combined(group: int) -> Tensor | None:
            planes = [(picture.groups[group], parity) for picture, parity in given]
            lines = [_field(own, parity) for own, parity in planes if own is not None]
            if (first := planes[0][0]) is None:
                return None
            if make.is_field:
                whole = self._deinterlacer().frame(torch.stack(lines, 1), bool(fields[2][1]))
            else:
                whole = torch.stack(lines, 2).flatten(1, 2)
            return whole[:, : first.shape[1]]

        luma = combined(0)
        assert luma is not None
        return Picture(luma, combined(1), combined(2))


def _field(planes: Tensor, parity: int) -> Tensor:
    lines = planes[:, parity::2]
    return torch.cat([lines, lines[:, -1:]], 1) if parity and planes.shape[1] % 2 else lines
