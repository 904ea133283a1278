"""ImageNet networks, laid out so that timm's weights on Hugging Face load into them.

timm itself needs torchvision, which imports beside only one build of each PyTorch release.
"""

from collections import OrderedDict
from itertools import pairwise

import torch
from torch import Tensor, nn

from vsr.networks.parts.layers import conv


def download(repository: str, network: nn.Module) -> None:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(f"timm/{repository}", "model.safetensors"), "pt") as file:
        network.load_state_dict({name: file.get_tensor(name) for name in network.state_dict()})


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _pooled() -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())


def vgg16() -> nn.Sequential:
    """Without its classifier. Each of its five stages ends in a pooling."""
    layers: list[nn.Module] = []
    for (inputs, width), count in zip(
        pairwise((3, 64, 128, 256, 512, 512)), (2, 2, 3, 3, 3), strict=True
    ):
        for own in (inputs, *[width] * (count - 1)):
            layers += conv(own, width), nn.ReLU()
        layers.append(nn.MaxPool2d(2))
    return _named(features=nn.Sequential(*layers))


class _BasicBlock(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = width // inputs
        self.conv1, self.bn1 = conv(inputs, width, 3, stride, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = conv(width, width, bias=False), nn.BatchNorm2d(width)
        shortcut = conv(inputs, width, 1, stride, bias=False), nn.BatchNorm2d(width)
        self.downsample = nn.Sequential(*shortcut * (stride > 1))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x))


def resnet18(pretrained: bool) -> nn.Sequential:
    stages = {
        f"layer{number}": nn.Sequential(_BasicBlock(inputs, width), _BasicBlock(width, width))
        for number, (inputs, width) in enumerate(pairwise((64, 64, 128, 256, 512)), 1)
    }
    network = _named(
        conv1=conv(3, 64, 7, 2, bias=False),
        bn1=nn.BatchNorm2d(64),
        act=nn.ReLU(),
        pool=nn.MaxPool2d(3, 2, 1),
        **stages,
        mean=_pooled(),
        fc=nn.Linear(512, 1000),
    )
    if pretrained:
        download("resnet18.a1_in1k", network)
    return network


class _InvertedResidual(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        """MobileNetV2's first block alone does not widen."""
        width = inputs * (1 if outputs < inputs else 6)
        convs = {
            "conv_pw": conv(inputs, width, 1, bias=False),
            "conv_dw": nn.Conv2d(width, width, 3, stride, 1, groups=width, bias=False),
            "conv_pwl": conv(width, outputs, 1, bias=False),
        }
        if width == inputs:
            convs = {"conv_dw": convs["conv_dw"], "conv_pw": convs["conv_pwl"]}
        layers = OrderedDict[str, nn.Module]()
        for number, (name, layer) in enumerate(convs.items(), 1):
            layers |= {name: layer, f"bn{number}": nn.BatchNorm2d(layer.out_channels)}
            layers |= {f"act{number}": nn.ReLU6()} if number < len(convs) else {}
        super().__init__(layers)
        self._has_skip = inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        made = super().forward(x)  # type: ignore[no-untyped-call]
        return made + x if self._has_skip else made


def mobilenet_v2(pretrained: bool) -> nn.Sequential:
    """Without its classifier: it gives 1,280 features."""
    widths = pairwise((32, 16, 24, 32, 64, 96, 160, 320))
    plan = zip(widths, (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1), strict=True)
    stages = [
        nn.Sequential(
            _InvertedResidual(inputs, width, stride),
            *(_InvertedResidual(width, width, 1) for _ in range(count - 1)),
        )
        for (inputs, width), count, stride in plan
    ]
    network = _named(
        conv_stem=conv(3, 32, 3, 2, bias=False),
        bn1=nn.BatchNorm2d(32),
        act1=nn.ReLU6(),
        blocks=nn.Sequential(*stages),
        conv_head=conv(320, 1280, 1, bias=False),
        bn2=nn.BatchNorm2d(1280),
        act2=nn.ReLU6(),
        mean=_pooled(),
    )
    if pretrained:
        download("mobilenetv2_100.ra_in1k", network)
    return network
