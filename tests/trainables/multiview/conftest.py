import pytest
import torch
from torchvision.models import resnet18


@pytest.fixture(scope="session")
def resnet_weights():
    """A stand-in for pretrained weights, in which every normalisation has values of its own."""
    torch.manual_seed(0)
    weights = dict(resnet18().state_dict())
    for name, tensor in weights.items():
        if tensor.ndim == 1:
            tensor.uniform_(*((0.5, 1.5) if name.endswith(("weight", "var")) else (-0.2, 0.2)))
    return weights
