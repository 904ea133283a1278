"""Making the scorers by name."""

from typing import Any

from vsr.quality.base import Scorer, ScorerShape
from vsr.quality.deepqa import DeepQa
from vsr.quality.hiqa import Hiqa
from vsr.quality.lpips import Lpips
from vsr.quality.metaiqa import MetaIqa
from vsr.quality.nima import Nima
from vsr.quality.niqe import PRISTINE, Niqe
from vsr.storing import restore

KINDS: dict[str, Any] = {
    "niqe": Niqe,
    "nima": Nima,
    "deepqa": DeepQa,
    "hiqa": Hiqa,
    "metaiqa": MetaIqa,
}


def load_scorer(name: str, weights: bytes | None) -> Scorer:
    """Only LPIPS and NIQE can do without `weights`."""
    if name == "lpips":
        return Lpips()

    def build(shape: dict[str, Any]) -> Scorer:
        return KINDS[name](ScorerShape(**shape), pretrained=False)

    return restore(weights or PRISTINE.read_bytes(), build, name)
