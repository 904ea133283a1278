"""SLVSR (Fan, Liu, Yang, Xiang and Guo, 2022): a backbone that learns from its input alone."""

from vsr.networks.frvsr import Frvsr
from vsr.networks.parts import losses
from vsr.networks.vespcn import Vespcn


class Slvsr(Vespcn):
    distance = staticmethod(losses.l1)
    self_training_rate, stops_itself = 2e-4, True


class RecurrentSlvsr(Frvsr):
    distance = staticmethod(losses.l1)
    self_training_rate, stops_itself = 2e-4, True
    blocks = 3
