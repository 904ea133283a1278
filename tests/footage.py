"""Generated footage with known answers."""

from fractions import Fraction

import av
import numpy as np
import torch
from torch.nn import functional as F

from pipeline.media.picture import plane_views
from vsr.training.drawings import drawing


def pan(frames, height=64, width=96, seed=0, step=(0.7, 1.3)):
    """Sharp luma (T, H, W) of a drawing that moves by `step` (down, across) per frame."""
    still = torch.from_numpy(drawing(400, np.random.default_rng(seed))).float()[None, None]
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    places = [torch.stack([x + step[1] * t, y + step[0] * t], -1) for t in range(frames)]
    grid = (torch.stack(places) * 1.3 + 40) / 200 - 1
    still = still.expand(frames, -1, -1, -1)
    moved = F.grid_sample(still, grid, "bicubic", "reflection", align_corners=False)
    return moved[:, 0].clamp(16, 235)


def shots(*lengths, **size):
    return torch.cat([pan(length, seed=seed, **size) for seed, length in enumerate(lengths)])


def write_video(
    path,
    luma,
    *,
    codec="libx264",
    pix_fmt="yuv420p",
    times_ms=None,
    audio=None,
    options=None,
    prepare=None,
    rate=25,
    muxing=None,
):
    """`audio` names a codec. `prepare` may change the container and stream before writing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", container_options=muxing or {}) as output:
        video = output.add_stream(codec, rate, options or {})
        video.height, video.width, video.pix_fmt = *luma.shape[1:], pix_fmt
        if times_ms:
            video.codec_context.time_base = Fraction(1, 1000)
        sound = output.add_stream(audio, 48000, layout="stereo") if audio else None
        if sound:
            sound.metadata["language"] = "fra"
        if prepare:
            prepare(output, video)
        for index, plane in enumerate(luma.round().byte().numpy()):
            tinted = np.stack([plane, plane, plane // 2 + 60, 255 - plane // 2], -1)
            frame = av.VideoFrame.from_ndarray(tinted, "rgba")
            frame.pts = times_ms[index] if times_ms else index
            frame.time_base = 1 / Fraction(1000 if times_ms else rate)
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
        if sound:
            tone = np.sin(np.arange(round(len(luma) * 48000 / rate), dtype=np.float32) / 20) / 4
            frame = av.AudioFrame.from_ndarray(np.stack([tone, tone]), "fltp", "stereo")
            frame.sample_rate, frame.pts = 48000, 0
            output.mux(sound.encode(frame) + sound.encode(None))
    return path


def numbered(count, first=0):
    """Frames that spell their own numbers in binary, for `numbers` to read."""
    bits = (torch.arange(first, first + count)[:, None] >> torch.arange(8)) & 1
    return (40 + 170 * bits).float().repeat_interleave(8, 1)[:, None].repeat(1, 32, 1)


def numbers(luma):
    bits = F.adaptive_avg_pool1d(luma.mean(1), 8) > 125
    return (bits * 2 ** torch.arange(8)).sum(1).tolist()


def woven(luma, instants, top_first=True):
    """Frames whose fields, in the order of time, show `instants` of `luma`."""
    frames, second = luma[instants[:-1:2]].clone(), slice(int(top_first), None, 2)
    frames[:, second] = luma[instants[1::2]][:, second]
    return frames


def pulldown(first, count, cycle=(2, 3)):
    """The instants of film's fields on video."""
    return [first + n for n in range(count) for _ in range(cycle[n % len(cycle)])]


def write_planes(path, planes, pix_fmt="yuv420p", codec="ffv1", options=None, prepare=None):
    """Frames with exactly these planes, each (T, H, W)."""
    with av.open(f"file:{path}", "w") as output:
        video = output.add_stream(codec, 25, options or {})
        video.height, video.width, video.pix_fmt = *planes[0].shape[1:], pix_fmt
        if prepare:
            prepare(output, video)
        for own in zip(*planes, strict=True):
            frame = av.VideoFrame(video.width, video.height, pix_fmt)
            for view, plane in zip(plane_views(frame), own, strict=True):
                view[:] = np.asarray(plane)
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
    return path


def read_frames(path):
    with av.open(f"file:{path}") as container:
        return list(container.decode(video=0))


def read_luma(path):
    planes = [frame.to_ndarray(format="gray") for frame in read_frames(path)]
    return torch.from_numpy(np.stack(planes)).float()


def psnr(output, truth):
    error = (output - truth)[..., 8:-8, 8:-8].square().mean()
    return float(10 * torch.log10(255**2 / error))
