"""An evaluation's rows, and the table and plot made of them."""

from collections import defaultdict
from io import BytesIO
from statistics import fmean

from matplotlib.figure import Figure

from pipeline.records import Scores


class Result(Scores, frozen=True):
    title: str
    track: str
    system: str
    scale: int
    frames: int
    seconds: float
    psnr_db: float
    chroma_psnr_db: float
    ssim: float
    tof_px: float | None = None
    vmaf: float


_COLUMNS = {
    "psnr_db": ("PSNR", ".2f"),
    "chroma_psnr_db": ("Chroma PSNR", ".2f"),
    "ssim": ("SSIM", ".4f"),
    "tof_px": ("tOF", ".3f"),
    "vmaf": ("VMAF", ".1f"),
    **{name: (name.upper(), ".3f") for name in Scores.model_fields},
    "fps": ("fps", ".1f"),
}


def _means(results: list[Result]) -> dict[tuple[str, str], dict[str, float]]:
    """For each track and system, the means over clips."""
    groups = defaultdict(list)
    for result in results:
        groups[result.track, result.system].append(result)

    def mean(group: list[Result], name: str) -> float:
        if name == "fps":
            return sum(row.frames for row in group) / sum(row.seconds for row in group)
        known = [value for row in group if (value := getattr(row, name)) is not None]
        return fmean(known or [float("nan")])

    return {key: {name: mean(group, name) for name in _COLUMNS} for key, group in groups.items()}


def markdown_table(results: list[Result]) -> str:
    measured = {"fps"}.union(*(result.model_dump(exclude_none=True) for result in results))
    columns = {name: column for name, column in _COLUMNS.items() if name in measured}
    rows = [["Track", "System", *(heading for heading, _ in columns.values())]]
    for key, means in _means(results).items():
        rows.append([*key, *(format(means[name], form) for name, (_, form) in columns.items())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def plot(results: list[Result]) -> bytes:
    means = _means(results)
    tracks = list(dict.fromkeys(track for track, _ in means))
    figure = Figure((1.5 + 3.2 * len(tracks), 3.6), dpi=120, layout="constrained")
    panels = dict(zip(tracks, figure.subplots(1, len(tracks), squeeze=False)[0], strict=True))
    for (track, system), values in means.items():
        panels[track].plot(values["fps"], values["psnr_db"], "o", label=system)
    for track, panel in panels.items():
        panel.set(title=track, xlabel="frames per second", ylabel="luma PSNR, dB", xlim=(0, None))
        panel.grid(alpha=0.3)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(png := BytesIO(), format="png")
    return png.getvalue()
