"""The peer: Real-ESRGAN's animevideov3 network, timed alone and at its best.

Its speed does not depend on its weights, so they are random.
"""

import time

import torch
from torch import nn

from vsr.runtime import keep_freed_memory

_SECONDS = 4.0


def peer_fps(width: int, height: int, device: torch.device) -> float:
    """On a CPU, in the faster of fp32 and bf16. On a GPU, compiled, in fp16."""
    keep_freed_memory()
    dtypes = [torch.float16] if device.type == "cuda" else [torch.float32, torch.bfloat16]
    return max(_fps(width, height, device, dtype) for dtype in dtypes)


class _Peer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs in [3] + [64] * 16:
            layers += [nn.Conv2d(inputs, 64, 3, padding=1), nn.PReLU(64)]
        self.body = nn.Sequential(*layers, nn.Conv2d(64, 48, 3, padding=1), nn.PixelShuffle(4))

    def forward(self, frame: torch.Tensor) -> torch.Tensor:
        return self.body(frame) + nn.functional.interpolate(frame, scale_factor=4)


@torch.inference_mode()
def _fps(width: int, height: int, device: torch.device, dtype: torch.dtype) -> float:
    network = _Peer().to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    frame = torch.rand(1, 3, height, width).to(device, dtype, memory_format=torch.channels_last)
    if device.type == "cuda":
        network = torch.compile(network, dynamic=False)
    network(frame)
    frames, started = 0, time.perf_counter()
    while frames < 2 or time.perf_counter() - started < _SECONDS:
        float(network(frame)[0, 0, 0, 0])  # reading a value waits for the device
        if not frames:
            started = time.perf_counter()  # two warm-up frames, while buffers settle
        frames += 1
    return (frames - 1) / (time.perf_counter() - started)
