"""Making a scorer's weights."""

from pathlib import Path

from pipeline.errors import UsageError
from pipeline.judging import needing_backbone
from pipeline.material import read_material
from pipeline.opinions import read_opinions
from vsr.priors import weights_file
from vsr.quality.base import ScorerShape
from vsr.quality.building import KINDS
from vsr.quality.niqe import Niqe
from vsr.seeding import seeded
from vsr.storing import save_weights
from vsr.training import opinion_task
from vsr.training.course import Course


def train_scorer(name: str, material: Path, course: Course) -> Path:
    if name == "niqe":
        return _fit_niqe(material, course.folder)
    opinions = read_opinions(material, KINDS[name].learns_from_references)
    scores = [opinion.score for opinion in opinions]
    with needing_backbone(name), seeded(course.seed):
        scorer = KINDS[name](ScorerShape(name, min(scores), max(scores)), pretrained=True)
    return opinion_task.train_scorer(scorer, opinions, course)


def _fit_niqe(material: Path, folder: Path) -> Path:
    niqe, path = Niqe(ScorerShape("niqe")), weights_file(folder, "niqe")
    try:
        niqe.fit((16 + frames[0] * (219 / 255)).round() for frames in read_material(material))
    except ValueError as error:
        raise UsageError(f"{material}: {error}") from error
    folder.mkdir(parents=True, exist_ok=True)
    save_weights(niqe, path, {})
    return path
