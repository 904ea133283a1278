"""Reading a blur kernel that a user supplies."""

import io
import re
from posixpath import splitext

import numpy as np

from pipeline.wording import as_number, decoded

Taps = tuple[tuple[float, ...], ...]

_MOST_LOST = 0.02


def read_kernel(name: str, content: bytes) -> Taps:
    """From NumPy, MATLAB or rows of text. The taps sum to 1."""
    read = {".npy": _from_numpy, ".mat": _from_matlab}.get(splitext(name)[1].lower(), _from_text)
    try:
        taps = read(content).astype(float)
        taps = taps.reshape(taps.shape[-2:]) if taps.shape[:-2] in ((1,), (1, 1)) else taps
    except (ValueError, EOFError, OSError, NotImplementedError) as error:
        raise ValueError(f"{name}: {error}") from error
    if taps.ndim != 2 or max(taps.shape) > 128:
        raise ValueError(f"{name}: holds an array of shape {taps.shape}, not up to 128×128 taps")
    if not np.isfinite(taps).all() or taps.sum() <= 0.25 * np.abs(taps).sum():
        raise ValueError(f"{name}: is no blur; its taps must be finite and mostly positive")
    return tuple(map(tuple, (taps / taps.sum()).round(7).tolist()))


def check_reach(taps: Taps, scale: int) -> None:
    """A kernel spans nine input pixels, around its centre of mass."""
    weights = np.array(taps)
    for profile in (weights.sum(0), weights.sum(1)):
        places = np.arange(len(profile))
        if np.abs(profile[np.abs(places - profile @ places) > 4.5 * scale]).sum() > _MOST_LOST:
            raise ValueError(f"at ×{scale}, a kernel may be at most {9 * scale} taps wide")


def _from_numpy(content: bytes) -> np.ndarray:
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)


def _from_matlab(content: bytes) -> np.ndarray:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        variables = loadmat(io.BytesIO(content))
    except MatReadError as error:
        raise ValueError(str(error)) from error
    arrays = [own for own in variables.values() if isinstance(own, np.ndarray) and own.size > 1]
    if len(arrays) != 1:
        raise ValueError(f"holds {len(arrays)} matrices, not one")
    return arrays[0]


def _from_text(content: bytes) -> np.ndarray:
    """Lines above the first row of numbers are a title."""
    text = decoded(content).replace('"', "")
    # Commas are decimal where something else parts the numbers.
    is_parted = re.search(
        r"[;\t|]\s*[-+\d]|\d +[-+\d]", text.strip().splitlines()[-1] if text.strip() else ""
    )
    separators = r"[;\s|]+" if is_parted else r"[,\s]+"
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            row = [as_number(cell) for cell in re.split(separators, line.partition("#")[0]) if cell]
        except ValueError as error:
            if rows or sum(letter.isdigit() for letter in line) > sum(map(str.isalpha, line)):
                raise ValueError(f"line {number}: {error}") from None
            continue
        if row and rows and len(row) != len(rows[0]):
            raise ValueError(f"line {number} has {len(row)} numbers, and the first {len(rows[0])}")
        rows += [row] if row else []
    if not rows:
        raise ValueError("holds no rows of numbers")
    return np.array(rows)
