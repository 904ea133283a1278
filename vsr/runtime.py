"""Choosing the device, and setting the process up to run small networks fast on it."""

import ctypes
import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import torch

from vsr import pulse

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def pick_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        # The restoring filter's large taps nearly cancel, which TF32 would turn into a bias.
        torch.backends.cudnn.allow_tf32 = False
    return torch.device(name)


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def keep_freed_memory() -> None:
    """Stop glibc from handing each layer's buffer back to the kernel and faulting it in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL("libc.so.6").mallopt
        mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        # Threads' own arenas are capped at 64 MB, and would map larger buffers afresh.
        mallopt(_M_ARENA_MAX, 1)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def thread_pool(size: int, threads: int) -> ThreadPoolExecutor:
    """Each of its threads computes on so many `threads`, and is stopped with the caller."""
    stopping = pulse.stopping.get()

    def start() -> None:
        pulse.stopping.set(stopping)
        torch.get_num_threads()  # or its first operation would take the count that was set last
        torch.set_num_threads(threads)

    return ThreadPoolExecutor(size, initializer=start)
