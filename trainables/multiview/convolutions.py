"""The same convolutions with less work, where a 3 x 3 kernel meets a map of a few pixels.

Small images leave ResNet18's later layers maps of 4 x 4, 2 x 2 and 1 x 1. There most products are
with padding, and general convolution code runs far below the speed of a matrix product.
"""

import torch
from torch import Tensor, nn

# Along one axis, outputs = C [(A inputs) * (B taps)]. These are (A, B, C) by the map's side.
_SHORT_ALGORITHMS = {
    # Three products for a 2 x 2 Toeplitz matrix.
    2: ([[1, 1], [0, 1], [1, 0]], [[0, 1, 0], [0, -1, 1], [1, -1, 0]], [[1, 1, 0], [1, 0, 1]]),
    # Winograd's F(4, 3) at 0, 1, -1, 2, -2 and infinity, without the columns that meet padding.
    4: (
        [
            [0, -5, 0, 1],
            [-4, -4, 1, 1],
            [4, -4, -1, 1],
            [-2, -1, 2, 1],
            [2, -1, -2, 1],
            [4, 0, -5, 0],
        ],
        [
            [1 / 4, 0, 0],
            [-1 / 6, -1 / 6, -1 / 6],
            [-1 / 6, 1 / 6, -1 / 6],
            [1 / 24, 1 / 12, 1 / 6],
            [1 / 24, -1 / 12, 1 / 6],
            [0, 0, 1],
        ],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
    ),
}


def shortened(convolution: nn.Conv2d, side: int) -> nn.Module:
    """Return a module that computes the same as a convolution, on square maps of this side."""
    taps, stride = convolution.kernel_size[0], convolution.stride[0]
    if side <= stride and taps <= 3:  # A single output, whose window starts in the padding.
        used = slice(taps // 2, taps // 2 + side)
        return _WholeMap(convolution.weight[:, :, used, used])
    if taps == 3 and stride == 1 and side in _SHORT_ALGORITHMS:
        return _FewProducts(convolution.weight, side)
    return convolution.to(memory_format=torch.channels_last)


class _WholeMap(nn.Module):
    """A convolution with one output, as a linear map without the weights that meet only padding."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.detach().clone(memory_format=torch.channels_last))

    def forward(self, maps: Tensor) -> Tensor:
        side = self.weight.shape[2]
        inputs = maps[:, :, :side, :side].permute(0, 2, 3, 1).flatten(1)
        outputs = nn.functional.linear(inputs, self.weight.permute(0, 2, 3, 1).flatten(1))
        return outputs[:, None, None].permute(0, 3, 1, 2)


class _FewProducts(nn.Module):
    """A convolution by 9 matrix products for 36 on a 2 x 2 map, or 36 for 144 on a 4 x 4 map."""

    def __init__(self, weight: Tensor, side: int) -> None:
        super().__init__()
        # In memory each tap is one matrix, from inputs to outputs, and so is its gradient.
        self.weight = nn.Parameter(
            weight.detach().permute(2, 3, 1, 0).contiguous().permute(3, 2, 0, 1)
        )
        along_axis = (torch.tensor(each, dtype=torch.float64) for each in _SHORT_ALGORITHMS[side])
        self._matrices = [torch.kron(each, each) for each in along_axis]

    def forward(self, maps: Tensor) -> Tensor:
        if torch.is_autocast_enabled(maps.device.type):  # Its cancellations need full precision.
            return nn.functional.conv2d(maps, self.weight, padding=1)
        count, channels, side, _ = maps.shape
        of_inputs, of_taps, to_outputs = (each.to(maps) for each in self._matrices)
        inputs = of_inputs @ maps.permute(2, 3, 0, 1).reshape(side * side, -1)
        taps = of_taps @ self.weight.permute(2, 3, 1, 0).reshape(9, -1)
        products = inputs.view(-1, count, channels) @ taps.view(len(taps), channels, -1)
        outputs = (to_outputs @ products.flatten(1)).view(side, side, count, -1)
        return outputs.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)
