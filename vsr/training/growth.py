"""Starting a larger cascade from what a trained one knows."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.models.cascade import Cascade, CascadeShape
from vsr.models.layers import ExpertConv, Stack

# Half a turn reverses each group of four phases, and leaves the head's other inputs in place.
_TURNED_PHASES = [3, 2, 1, 0, 7, 6, 5, 4]


@torch.no_grad()
def grow(trained: Cascade, new: CascadeShape) -> Cascade:
    """A cascade that is the same, deeper, or twice as wide.

    New layers start as the identity. New channels start as the trained network turned upside
    down, whose errors partly cancel the upright one's.
    """
    heir, old = Cascade(new), trained.shape
    if new.width not in (old.width, 2 * old.width) or len(heir.passes) != len(trained.passes):
        raise ValueError("a network starts only from one with its passes, and its width or half")
    heir.choose_experts.load_state_dict(trained.choose_experts.state_dict())
    for stack, source in zip(heir.passes, trained.passes, strict=True):
        _inherit_pass(stack, source, doubled=new.width > old.width)
    return heir


def _inherit_pass(heir: Stack, trained: Stack, doubled: bool) -> None:
    head, tail = _unpack(trained.head), _unpack(trained.tail)
    body = [_unpack(layer) for layer in trained.layers]
    if doubled:
        (taps, bias), order = head, [*_TURNED_PHASES, 8, 9]
        head = torch.cat([taps, taps.flip(2)[..., order]], 1), bias.repeat(1, 2, 1)
        body = [(_side_by_side(taps, taps.flip(2)), bias.repeat(1, 2, 1)) for taps, bias in body]
        taps, bias = tail
        tail = (
            torch.cat([taps, taps[:, _TURNED_PHASES]], 3) / 2,
            (bias + bias[:, _TURNED_PHASES]) / 2,
        )
    for layer in heir.layers[len(body) :]:
        layer.shared.zero_()
    layers = heir.head, heir.tail, *heir.layers
    for layer, (taps, bias) in zip(layers, (head, tail, *body), strict=False):
        rows = torch.cat([taps.flatten(2), bias], 2)
        layer.shared.copy_(rows[0])
        layer.experts.copy_(rows[1:].flatten(0, 1))


def _unpack(layer: ExpertConv) -> tuple[Tensor, Tensor]:
    """Taps (sets, outputs, side², inputs) and bias (sets, outputs, 1); the shared set is first."""
    rows = torch.cat([layer.shared, layer.experts]).view(-1, *layer.shared.shape)
    return rows[..., :-1].unflatten(2, (layer.side**2, -1)), rows[..., -1:]


def _side_by_side(first: Tensor, second: Tensor) -> Tensor:
    width = first.shape[3]
    return torch.cat([F.pad(first, (0, width)), F.pad(second, (width, 0))], 1)
