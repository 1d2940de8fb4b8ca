"""The network against torchvision's own ResNet18, and the files of its weights."""

import copy

import pytest
import safetensors.torch
import torch
from torch import nn
from torchvision.models import resnet18

from trainables.errors import InputError
from trainables.multiview.convolutions import shortened
from trainables.multiview.encoders import Network
from trainables.multiview.inputs import augmented
from trainables.multiview.weights import fetch_weights

MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


@pytest.mark.parametrize("channels", [5, 40], ids=["many images a channel", "few"])
@pytest.mark.parametrize("side", range(1, 10))
@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (3, 2), (1, 2)])
def test_a_shortened_convolution_has_the_same_values_and_gradients(taps, stride, side, channels):
    torch.manual_seed(0)
    stock = nn.Conv2d(channels, 7, taps, stride, taps // 2, bias=False).double()
    short = shortened(copy.deepcopy(stock), side)
    maps = torch.randn(3, channels, side, side, dtype=torch.float64, requires_grad=True)
    results = []
    for module in (stock, short):
        outputs = module(maps)
        results.append((outputs, *torch.autograd.grad(outputs.sin().sum(), [maps, module.weight])))
    (*expected, whole), (*found, kept) = results
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(kept[kept != 0], whole[whole != 0])


@pytest.mark.parametrize("size", [8, 28, 33, 64, 100])
def test_each_view_is_torchvisions_resnet18(size, resnet_weights):
    torch.manual_seed(0)
    network = Network(2, 5, size, resnet_weights)
    images = 255 * torch.rand(6, 3, size, size)
    stock = resnet18(num_classes=5)
    for training in (False, True):
        found = network.train(training)(images)
        for view, head in enumerate(network.heads):
            stock.load_state_dict(resnet_weights | head.fc.state_dict(prefix="fc."))
            expected = stock.train(training)((images / 255 - MEAN) / DEVIATION)
            scale = float(expected.detach().abs().max())
            torch.testing.assert_close(found[:, view], expected, rtol=0, atol=1e-3 * scale)


def test_views_share_the_trunk_and_nothing_else():
    network = Network(3, 4, 28)
    network(255 * torch.rand(4, 3, 28, 28))[:, 1].square().sum().backward()
    moved = {
        name.partition(".layer4")[0].partition(".fc")[0]
        for name, parameter in network.heads.named_parameters()
        if parameter.grad.any()
    }
    assert moved == {"1"}
    assert network.trunk.conv1.weight.grad.any()


def test_a_smooth_start_sees_a_shape_alike_in_any_colour():
    torch.manual_seed(0)
    network, shape = Network(1, 2, 28), torch.rand(1, 1, 28, 28)

    def alike():
        red, green = (shape * torch.eye(3)[each, :, None, None] for each in (0, 1))
        return torch.isclose(*map(network.trunk.conv1, (red, green)), atol=1e-5).flatten(2).all(2)

    assert alike().sum() == 0
    network.start_smooth()
    assert alike().sum() == 48  # The other 16 tell colours apart.


def test_augmentation_moves_a_shape_and_keeps_its_colour():
    images = torch.zeros(20, 3, 28, 28)
    images[:, :, 10:18, 10:18] = torch.tensor([200.0, 100, 0])[:, None, None]
    changed = augmented(images, 1, torch.Generator().manual_seed(0))
    torch.testing.assert_close(changed[:, 0], 2 * changed[:, 1])
    assert not changed[:, 2].any()
    assert len(changed.flatten(1).unique(dim=0)) == 20
    assert (changed[:, 0, 13:15, 13:15] > 199).all()
    assert torch.equal(augmented(images, 0, torch.Generator()), images)


def test_a_file_of_weights_is_found_in_the_first_folder_that_has_it(tmp_path, resnet_weights):
    safetensors.torch.save_file(resnet_weights, tmp_path / "mine.safetensors")
    content = fetch_weights("mine.safetensors", [tmp_path / "other", tmp_path])
    assert content == (tmp_path / "mine.safetensors").read_bytes()
    assert fetch_weights("none", [tmp_path]) is None


def test_files_that_are_not_resnet18_are_refused(tmp_path):
    torch.save({"conv1.weight": torch.zeros(1)}, tmp_path / "pickled.pth")
    safetensors.torch.save_file({"conv1.weight": torch.zeros(1)}, tmp_path / "other.safetensors")
    for name, message in {
        "absent": 'there is no "absent"',
        "pickled.pth": "Pickled files such as .pth are not read",
        "other.safetensors": "of another shape: conv1.weight, bn1.weight",
    }.items():
        with pytest.raises(InputError, match=message):
            fetch_weights(name, [tmp_path])


def test_the_hubs_weights_know_something_that_random_ones_do_not():
    try:
        content = fetch_weights("imagenet", [])
    except InputError:
        pytest.skip("the Hugging Face hub is out of reach")
    filters = Network(1, 2, 64, safetensors.torch.load(content)).trunk.conv1.weight.detach()
    # Learnt first filters are smooth; neighbouring random weights do not correlate.
    neighbours = torch.stack([filters[..., :-1].flatten(), filters[..., 1:].flatten()])
    assert neighbours.corrcoef()[0, 1] > 0.3
