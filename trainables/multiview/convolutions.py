"""Faster equivalents of 3 x 3 convolutions on feature maps of only a few pixels.

With small images, the later layers of ResNet18 have maps of 4 x 4, 2 x 2 and 1 x 1 pixels. Most
multiplications there involve padding, and general convolution code is far slower than a matrix
product. A "tap" is one of the positions of the convolution kernel.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

#: The algorithms below transform all weights at every step. That pays off only if the batch has at
#: least this many images per channel.
_IMAGES_PER_CHANNEL = 0.1

# Along one axis, outputs = C [(A inputs) * (B taps)]. This maps the side of a map to (A, B, C).
_SHORT_ALGORITHMS = {
    # Three products for a 2 x 2 Toeplitz matrix.
    2: ([[1, 1], [0, 1], [1, 0]], [[0, 1, 0], [0, -1, 1], [1, -1, 0]], [[1, 1, 0], [1, 0, 1]]),
    # Winograd's F(4, 3) at 0, 1, -1, 2, -2 and infinity, without the columns for the padding.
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
    if taps == 3 and side <= 4 * stride:
        return _SmallMap(convolution.weight, side, stride)
    return convolution.to(memory_format=torch.channels_last)


class _WholeMap(nn.Module):
    """A convolution with one output pixel, as a linear map without the weights on padding."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.detach().clone(memory_format=torch.channels_last))

    def forward(self, maps: Tensor) -> Tensor:
        side = self.weight.shape[2]
        inputs = maps[:, :, :side, :side].permute(0, 2, 3, 1).flatten(1)
        outputs = nn.functional.linear(inputs, self.weight.permute(0, 2, 3, 1).flatten(1))
        return outputs[:, None, None].permute(0, 3, 1, 2)


class _SmallMap(nn.Module):
    """A 3 x 3 convolution to a map of at most 4 x 4 pixels, as matrix products."""

    def __init__(self, weight: Tensor, side: int, stride: int) -> None:
        super().__init__()
        # In memory each tap is one matrix, from inputs to outputs, and so is its gradient.
        self.weight = nn.Parameter(
            weight.detach().permute(2, 3, 1, 0).contiguous().permute(3, 2, 0, 1)
        )
        short = _SHORT_ALGORITHMS.get(side, ()) if stride == 1 else ()
        along_axis = (torch.tensor(each, dtype=torch.float64) for each in short)
        self._stride, self._matrices = stride, [torch.kron(each, each) for each in along_axis]

    def forward(self, maps: Tensor) -> Tensor:
        # A GPU has its own fast algorithms. Ours need full precision, because terms cancel.
        if maps.is_cuda or torch.is_autocast_enabled("cpu"):
            return nn.functional.conv2d(maps, self.weight, stride=self._stride, padding=1)
        pixels, taps = maps.permute(2, 3, 0, 1).contiguous(), self.weight.permute(2, 3, 1, 0)
        if self._matrices and len(maps) >= _IMAGES_PER_CHANNEL * maps.shape[1]:
            outputs = self._by_few_products(pixels, taps)
        else:
            outputs = _TapByTap.apply(pixels, taps, self._stride)
        return outputs.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)

    def _by_few_products(self, pixels: Tensor, taps: Tensor) -> Tensor:
        """Use 9 matrix products instead of 36 on a 2 x 2 map, or 36 instead of 144 on 4 x 4."""
        side, _, count, channels = pixels.shape
        of_inputs, of_taps, to_outputs = (each.to(pixels) for each in self._matrices)
        inputs, taps = of_inputs @ pixels.view(side * side, -1), of_taps @ taps.reshape(9, -1)
        products = inputs.view(-1, count, channels) @ taps.view(len(taps), channels, -1)
        return (to_outputs @ products.flatten(1)).view(side, side, count, -1)


class _TapByTap(torch.autograd.Function):
    """A convolution as one matrix product per tap, which copies and reorders no weights.

    Pixels are (side, side, images, channels), and taps are (3, 3, inputs, outputs).
    """

    @staticmethod
    def forward(ctx: Any, pixels: Tensor, taps: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(pixels, taps)
        ctx.meetings, side = list(_meetings(len(pixels), stride)), (len(pixels) - 1) // stride + 1
        outputs = pixels.new_zeros(side, side, pixels.shape[2], taps.shape[3])
        for tap, read, written in ctx.meetings:
            outputs[written].add_(pixels[read].contiguous() @ taps[tap])
        return outputs

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, Tensor, None]:
        pixels, taps = ctx.saved_tensors
        of_pixels, of_taps = torch.zeros_like(pixels), torch.empty_like(taps)
        for tap, read, written in ctx.meetings:
            slope = slopes[0][written].contiguous()
            of_pixels[read].add_(slope @ taps[tap].T)
            torch.mm(pixels[read].flatten(0, 2).T, slope.flatten(0, 2), out=of_taps[tap])
        return of_pixels, of_taps, None


def _meetings(side: int, stride: int) -> Iterator[tuple[tuple[Any, Any], ...]]:
    """Yield each tap, the input pixels that it reads, and the output pixels that it adds to."""
    along_axis = []
    for tap in range(3):
        centres = enumerate(range(0, side, stride))
        outputs = [at for at, centre in centres if 0 <= centre + tap - 1 < side]
        first, last = outputs[0], outputs[-1]
        read = slice(first * stride + tap - 1, last * stride + tap, stride)
        along_axis.append((tap, read, slice(first, last + 1)))
    for rows, columns in itertools.product(along_axis, repeat=2):
        yield tuple(zip(rows, columns, strict=True))
