"""Real codecs as a source of training damage."""

import math
from fractions import Fraction

import av
import numpy as np

X264_REPEATABLE = "cpu-independent=1"
"""Without this, x264 on AVX-512 gives different bits from one run to the next."""

_TIME_BASE = Fraction(1, 25)


def compress(frames: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Take uint8 luma (T, H, W) through one of the codecs that archives hold, and back."""
    name = str(rng.choice(["libx264", "mpeg4", "mpeg2video"], p=[0.7, 0.15, 0.15]))
    encoder = av.CodecContext.create(name, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    _, height, width = frames.shape
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.time_base, encoder.framerate, encoder.thread_count = _TIME_BASE, 1 / _TIME_BASE, 1
    # Both mappings give an error of about `strength` levels on well-textured footage.
    if name == "libx264":
        encoder.options = {"crf": f"{26 + 8 * math.log2(strength / 3.5):.1f}", "preset": "faster"}
        encoder.options["x264-params"] = X264_REPEATABLE
    else:
        quantiser = str(min(31, max(2, round((strength / 1.15) ** 1.43))))
        encoder.options = {"qmin": quantiser, "qmax": quantiser, "bf": str(rng.choice([0, 2]))}
        if rng.random() < 0.25:
            encoder.gop_size, encoder.options["bf"] = 1, "0"  # each frame alone, as in DV and MJPEG

    grey = np.full((height // 2, width), 128, np.uint8)
    packets = []
    for index, luma in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(np.concatenate([luma, grey]), "yuv420p")
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode(None)

    decoder = av.CodecContext.create("h264" if name == "libx264" else name, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count = 1
    decoded = [frame for packet in [*packets, None] for frame in decoder.decode(packet)]
    return np.stack([frame.to_ndarray()[:height] for frame in decoded])
