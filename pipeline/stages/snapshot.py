"""The before and after that the report can show of a segment."""

import numpy as np
import torch

from pipeline.media.geometry import Box
from pipeline.media.picture import PictureFormat
from pipeline.media.stills import busiest, cropped, detail, shown, to_jpeg
from vsr.colour import Picture, PlaneRouter
from vsr.filters import enlarge
from vsr.models.lanczos import Lanczos

_HEIGHT_PX, _WIDTH_PX = 240, 400  # of the output


def lanczos(picture: Picture, form: PictureFormat, scale: int) -> Picture:
    device, model = picture.luma.device, Lanczos(scale)
    router = PlaneRouter(model, form.chroma_grid, Box.whole(*picture.luma.shape[1:]).slices, device)
    return router.assemble(picture, enlarge(picture.luma[None], model.weights.to(device))[0])


@torch.inference_mode()
def snapshot(
    source: Picture, output: Picture, active: Box, form: PictureFormat, scale: int
) -> bytes:
    sides = (_WIDTH_PX, _HEIGHT_PX) if form.is_sideways else (_HEIGHT_PX, _WIDTH_PX)
    height, width = (side // scale // 4 * 4 for side in sides)
    box = busiest(detail(source.luma), height, width, active)
    before = lanczos(cropped(source, box, form), form, scale)
    after = cropped(output, box.resized((1, 1), (scale, scale)), form)
    return to_jpeg(np.hstack([shown(before, form), shown(after, form)]), coarseness=3)
