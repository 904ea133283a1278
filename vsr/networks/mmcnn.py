"""MMCNN (Wang et al., 2019): residual blocks of convolutional LSTMs."""

from torch import Tensor, nn

from vsr.motion.align import Splat
from vsr.networks.parts.estimators import Mct
from vsr.networks.parts.fusers import MultiMemoryBlock
from vsr.networks.parts.layers import chain, over_time, prelu
from vsr.networks.parts.upsamplers import two_step
from vsr.networks.splatting import Splatting


class Mmcnn(Splatting):
    def build(self) -> None:
        self.flow = Mct(1, self.n, prelu)
        self.head = chain(1, self.n(64), side=5, act=prelu)
        self.memory = nn.Sequential(*(MultiMemoryBlock(self.n) for _ in range(10)))
        self.tail = two_step(self.n(64), 1, self.scale, prelu)

    def details(self, clips: Tensor, flows: Tensor) -> Tensor:
        moved = over_time(Splat(flows.flatten(0, 1)), clips)
        return over_time(self.tail, self.memory(over_time(self.head, moved)))
