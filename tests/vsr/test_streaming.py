import pytest
import torch

from tests.degraded import BICUBIC, BLURRED, COMPRESSED, CPU, NOISY, degraded
from tests.footage import pan, psnr
from vsr.colour import ChromaGrid, Picture, PlaneRouter
from vsr.filters import CENTRED
from vsr.models.base import Model, Needs
from vsr.models.extended import Extended
from vsr.models.lanczos import Lanczos
from vsr.models.mirrored import Mirrored
from vsr.priors import load_cascade, load_extender
from vsr.streaming import upscale_shot


def upscaled(model, frames, degradation, wanted=None, tile_px=None):
    wanted = wanted or range(len(frames))
    return torch.cat(list(upscale_shot(model, frames, wanted, degradation, tile_px)))


class WindowMean(Model):
    """A windowed network in miniature: two frames on each side, and all three planes."""

    scale = 2
    needs = Needs(planes="yuv", past=2, future=2, size_multiple=8)

    def forward(self, frames, wanted, degradation, state):
        assert frames.shape[-1] % 8 == frames.shape[-2] % 8 == 0
        for index in wanted:
            mean = frames[:, max(0, index - 2) : index + 3].mean(1)
            yield mean.repeat_interleave(2, -1).repeat_interleave(2, -2)


@pytest.mark.parametrize("wanted", [range(47), range(5, 44), range(46, 47)])
def test_a_windowed_model_sees_its_neighbours_across_windows(wanted):
    frames = torch.arange(47.0).view(-1, 1, 1, 1).expand(-1, 1, 9, 13) ** 2
    output = upscaled(WindowMean(), frames, None, wanted)
    expected = [float(frames[max(0, index - 2) : index + 3].mean()) for index in wanted]
    assert output.shape[1:] == (18, 26)
    assert output[:, -1, -1].tolist() == pytest.approx(expected)


def test_a_model_can_take_chroma_too():
    model = WindowMean()
    router = PlaneRouter(
        model, ChromaGrid((2, 2), CENTRED, CENTRED), (slice(0, 8), slice(0, 8)), CPU
    )
    source = Picture(
        torch.zeros(1, 8, 8), torch.tensor([60.0, 190]).view(2, 1, 1).repeat(1, 4, 4), None
    )
    (output,) = upscale_shot(model, [router.model_input(source)], range(1), None)
    assert torch.allclose(router.assemble(source, output).chroma, source.chroma.repeat(1, 2, 2))


@pytest.mark.parametrize("size", ["small", "medium", "large"])
@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("estimate", [BICUBIC, BLURRED, NOISY, COMPRESSED])
def test_every_shipped_network_beats_lanczos(size, scale, estimate):
    sharp = pan(6, 144, 192)
    small, degradation = degraded(sharp, estimate, scale)
    model = load_cascade(size, CPU)
    models = model if scale == 2 else Extended(model, load_extender(scale, CPU)), Lanczos(scale)
    ours, plain = (psnr(upscaled(model, small, degradation), sharp) for model in models)
    assert ours > plain + 0.3


def test_neighbouring_frames_add_detail(cascade):
    sharp = pan(9, 128, 128)
    small, degradation = degraded(sharp, BICUBIC)
    together = upscaled(cascade, small, degradation)[4]
    alone = upscaled(cascade, small[4:5], degradation)[0]
    assert psnr(together, sharp[4]) > psnr(alone, sharp[4]) + 0.5


def test_mirroring_adds_fidelity_under_a_lopsided_blur(cascade):
    sharp = pan(30, 96, 96)
    small, degradation = degraded(sharp, BLURRED)
    models = Mirrored(cascade), cascade
    mirrored, once = (psnr(upscaled(model, small, degradation), sharp) for model in models)
    assert mirrored > once


@pytest.mark.parametrize("step", [(0, 0), (0.1, 0.15)])
def test_a_long_shot_does_not_decay(cascade, step):
    sharp = pan(300, 64, 64, step=step)
    small, degradation = degraded(sharp, BICUBIC)
    output = upscaled(cascade, small, degradation)
    fresh = upscaled(cascade, small[-30:], degradation)
    assert psnr(output[-20:], sharp[-20:]) > psnr(fresh[-20:], sharp[-20:]) - 0.2


def test_a_split_shot_shows_no_step(cascade):
    sharp = pan(30, 96, 96)
    small, degradation = degraded(sharp, NOISY)
    whole = upscaled(cascade, small, degradation)
    second_half = upscaled(cascade, small, degradation, range(15, 30))
    assert psnr(second_half[0], sharp[15]) == pytest.approx(psnr(whole[15], sharp[15]), abs=0.1)


def test_tiles_leave_no_seam(cascade):
    small, degradation = degraded(pan(4, 250, 330), BICUBIC)
    whole = upscaled(cascade, small, degradation)
    tiled = upscaled(cascade, small, degradation, tile_px=6000)
    assert not torch.equal(tiled, whole)
    assert (tiled - whole).abs().mean((0, 1)).max() < 0.6


def test_running_out_of_memory_leads_to_tiles():
    class Cramped(Lanczos):
        def forward(self, frames, *rest):
            if frames[0, 0].numel() > 40_000:
                raise torch.OutOfMemoryError
            return super().forward(frames, *rest)

    frames = pan(2, 300, 320)[:, None]
    expected = upscaled(Lanczos(2), frames, None)
    assert torch.allclose(upscaled(Cramped(2), frames, None), expected, atol=1e-3)
