"""HDR10's static metadata."""

import av
import numpy as np
from pydantic import BaseModel


class Hdr10(BaseModel, frozen=True):
    mastering: tuple[float, ...] | None = None
    """x and y of the display's red, green, blue and white; then its most and least cd/m²."""
    light: tuple[int, ...] | None = None
    """MaxCLL and MaxFALL."""

    def completed_from(self, frame: av.VideoFrame) -> "Hdr10":
        mastering, light = self.mastering, self.light
        if not mastering and (data := frame.side_data.get("MASTERING_DISPLAY_METADATA")):
            ratios = np.frombuffer(data, np.int32, 20).reshape(-1, 2)
            *colours, least, most = (ratios[:, 0] / np.maximum(ratios[:, 1], 1)).tolist()
            mastering = (*colours, most, least)
        if not light and (data := frame.side_data.get("CONTENT_LIGHT_LEVEL")):
            light = tuple(np.frombuffer(data, np.uint32, 2).tolist())
        unchanged = (mastering, light) == (self.mastering, self.light)
        return self if unchanged else Hdr10(mastering=mastering, light=light)

    def encoder_parameters(self, mastering_name: str, light_name: str, whole: bool) -> list[str]:
        """As x264, x265 and SVT-AV1 take them. The first two count in `whole` small units."""
        parameters = []
        if self.mastering:
            units = [50_000] * 8 + [10_000] * 2
            values = [
                round(value * unit) if whole else f"{value:.5f}"
                for value, unit in zip(self.mastering, units, strict=True)
            ]
            form = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({8},{9})"
            parameters.append(f"{mastering_name}={form.format(*values)}")
        if self.light:
            parameters.append("{}={},{}".format(light_name, *self.light))
        return parameters
