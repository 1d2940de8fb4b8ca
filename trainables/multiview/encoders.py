"""The encoders, which compute the objects' coordinates with the shape (objects, views, dim)."""

import math
from collections import OrderedDict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from trainables.multiview.convolutions import shortened

if TYPE_CHECKING:
    from torchvision.models import ResNet

_SHARED = ("conv1", "bn1", "relu", "maxpool", "layer1", "layer2", "layer3")
# Pretrained weights expect the colours to be standardised as ImageNet's were.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Constants of `start_smooth`: how many of the 64 first-layer filters see only brightness, the
# standard deviation of their weights (large enough to survive the first steps), and the initial
# gain of each residual block.
_GREY_FILTERS, _FILTER_SPREAD, _BLOCK_GAIN = 48, 0.2, 0.3


class Network(nn.Module):
    """A shared ResNet18 through layer3, and for each view a layer4 and a linear map (equation 4).

    It accepts only square images of `size` pixels. Its tensors have torchvision's names, prefixed
    by `trunk` and `heads.<view>`.
    """

    def __init__(
        self, views: int, dim: int, size: int, pretrained: Mapping[str, Tensor] | None = None
    ) -> None:
        super().__init__()
        self.size = size
        self.colours: Tensor
        colours = 255 * torch.tensor([_MEAN, _DEVIATION])[..., None, None]
        self.register_buffer("colours", colours, persistent=False)
        stock = [_resnet18(dim) for _ in range(views)]
        for each in stock if pretrained else ():
            weights = {name: (pretrained or {})[name] for name in _pretrainable(each)}
            each.load_state_dict(weights, strict=False)
        self.trunk = nn.Sequential(OrderedDict((name, getattr(stock[0], name)) for name in _SHARED))
        self.heads = nn.ModuleList(
            nn.Sequential(
                OrderedDict(layer4=each.layer4, pool=each.avgpool, flat=nn.Flatten(), fc=each.fc)
            )
            for each in stock
        )
        self.trunk.conv1 = shortened(stock[0].conv1, size)
        for number, layer in enumerate(self.trunk[-3:], 1):
            _shorten(layer, size, number)
        for each in stock:
            _shorten(each.layer4, size, 4)

    @torch.no_grad()
    def start_smooth(self) -> None:
        """Initialise smooth, mostly grey first-layer filters, and residual blocks that are active.

        Random filters respond to a shape differently in each colour, so the network would have to
        learn the shape separately for every colour.
        """
        coarse, bell = torch.randn(64, 1, 4, 4), torch.exp(-torch.arange(-3, 4).square() / 8)
        shapes = nn.functional.interpolate(coarse, 7, mode="bicubic", align_corners=True)
        colours = torch.ones(64, 3, 1, 1)
        colours[_GREY_FILTERS:].normal_()
        filters = shapes * bell * bell[:, None] * colours
        scaled = _FILTER_SPREAD * filters / filters.std(dim=(1, 2, 3), keepdim=True)
        self.get_parameter("trunk.conv1.weight").copy_(scaled)
        for name, parameter in self.named_parameters():
            if name.endswith("bn2.weight"):
                parameter.fill_(_BLOCK_GAIN)

    def features(self, images: Tensor) -> Tensor:
        """Return the shared layers' output for (images, 3, size, size) pixels from 0 to 255."""
        mean, deviation = self.colours
        scaled = ((images - mean) / deviation).contiguous(memory_format=torch.channels_last)
        return torch.as_tensor(self.trunk(scaled))

    def views(self, features: Tensor) -> Tensor:
        return torch.stack([head(features) for head in self.heads], dim=1)

    def forward(self, images: Tensor) -> Tensor:
        return self.views(self.features(images))


class Table(nn.Module):
    """A free vector for each row and view, at a scale that suits a network's learning rates."""

    _SCALE = 25.0

    def __init__(self, views: int, dim: int, rows: int, spread: float = 0.1) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.randn(rows, views, dim) * spread / self._SCALE)

    @property
    def whole(self) -> Tensor:
        return self._SCALE * self.vectors

    def forward(self, rows: Tensor) -> Tensor:
        return self._SCALE * self.vectors.index_select(0, rows)


class Heads(Table):
    """A linear map for each view, from the components of a `FeatureSpace`, which are its rows.

    `closeness` is the weight given to the similarity of two objects' raw features. It is not
    penalised, so that the model falls back on that similarity when the heads have learnt little.
    """

    def __init__(self, views: int, dim: int, rows: int) -> None:
        super().__init__(views, dim, rows)
        self.scaled_closeness = nn.Parameter(torch.tensor(1 / self._SCALE))

    @property
    def closeness(self) -> Tensor:
        return self._SCALE * self.scaled_closeness.abs()

    def forward(self, rows: Tensor) -> Tensor:
        return torch.einsum("oc,cvd->ovd", rows, self.whole)


def pretrained_shapes() -> dict[str, torch.Size]:
    """Return the shape of each tensor that a file of pretrained weights must hold."""
    with torch.random.fork_rng(devices=[]):
        return {name: tensor.shape for name, tensor in _pretrainable(_resnet18(1)).items()}


def _resnet18(dim: int) -> "ResNet":
    from torchvision.models import resnet18  # Slow to import, and only networks need it.

    # Each block starts as the identity, which shortens the slow start of a fit from scratch.
    return resnet18(num_classes=dim, zero_init_residual=True)


def _pretrainable(stock: "ResNet") -> dict[str, Tensor]:
    return {
        name: tensor
        for name, tensor in stock.state_dict().items()
        if not name.startswith("fc.") and not name.endswith("num_batches_tracked")
    }


def _shorten(layer: nn.Module, size: int, number: int) -> None:
    """Speed up the convolutions of layer n, whose maps have a side of ceil(size / 2^(n + 1))."""
    for name, module in list(layer.named_modules()):
        if isinstance(module, nn.Conv2d):
            side = math.ceil(size * module.stride[0] / 2 ** (number + 1))
            parent, _, child = name.rpartition(".")
            setattr(layer.get_submodule(parent), child, shortened(module, side))
