"""Mitzel, Pock, Schoenemann and Cremers: TV-L1 flow, then an L1 fit under total variation."""

from torch import Tensor

from vsr.classical.base import Evidence, FrameByFrame, total_variation
from vsr.classical.solvers import minimise
from vsr.motion.variational import tv_l1


class Mitzel(FrameByFrame):
    def reconstruct(self, evidence: Evidence) -> Tensor:
        terms = [evidence.fit(evidence.imaging(tv_l1)), total_variation()]
        return minimise(evidence.first_guess(), terms, rounds=2, steps=8)
