"""The multiview network, built from unmodified torchvision layers."""

import torch
from torch import nn
from torchvision.models import resnet18


class Stock(nn.Module):
    """ResNet18 through layer3, and a layer4 and a linear map per view."""

    def __init__(self, views: int, dim: int) -> None:
        super().__init__()
        networks = [resnet18(num_classes=dim) for _ in range(views)]
        self.trunk = nn.Sequential(*list(networks[0].children())[:7])
        self.heads = nn.ModuleList(
            nn.Sequential(each.layer4, each.avgpool, nn.Flatten(), each.fc) for each in networks
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.trunk(images / 255)
        return torch.stack([head(features) for head in self.heads], dim=1)
