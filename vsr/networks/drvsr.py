"""DRVSR (Tao et al., 2017): sub-pixel motion compensation, then an LSTM inside a U-Net."""

from torch import Tensor, nn

from vsr.motion.align import Splat
from vsr.networks.parts import losses
from vsr.networks.parts.estimators import Mct
from vsr.networks.parts.fusers import ConvLstm
from vsr.networks.parts.layers import chain, doubling, halving, last, over_time
from vsr.networks.splatting import Splatting


class Drvsr(Splatting):
    distance = staticmethod(losses.mse)

    def build(self) -> None:
        a, b, c = self.n(32), self.n(64), self.n(128)
        self.flow = Mct(1, self.n)
        self.top = chain(1, a, side=5)
        self.middle = nn.Sequential(halving(a, b), chain(b, b))
        self.bottom, self.memory = halving(b, c), ConvLstm(c)
        self.rise = nn.Sequential(chain(c, c), doubling(c, b), nn.ReLU())
        self.rise_again = nn.Sequential(chain(b, b), doubling(b, a), nn.ReLU())
        self.tail = nn.Sequential(chain(a, a), last(a, 1, 5))

    def details(self, clips: Tensor, flows: Tensor) -> Tensor:
        splatted = over_time(Splat(flows.flatten(0, 1), self.scale), clips) * self.scale**2
        top = over_time(self.top, splatted)
        half = over_time(self.middle, top)
        remembered = self.memory(over_time(self.bottom, half))
        risen = over_time(self.rise_again, over_time(self.rise, remembered) + half)
        return over_time(self.tail, risen + top)
