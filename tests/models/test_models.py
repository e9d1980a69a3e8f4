import copy
import json
import math
import zipfile
from unittest import mock

import pytest
import torch
from torch.nn.functional import cross_entropy

from nodescout import NodeScoutError, View, load_model
from nodescout.models.densenet import DenseNet
from nodescout.models.filter_network import PaperFilter
from nodescout.models.lgm import LargeMarginGaussianMixture
from nodescout.models.patch_network import build_network
from nodescout.models.spec import ModelSpec
from nodescout.training.model_configs import ConvDenseNetModel, PatchModel, TimmModel
from nodescout.training.modules import DmcModule, Loss
from nodescout.training.optimizers import OptimizerConfig


def parameters(network):
    return sum(weight.numel() for weight in network.parameters())


def test_a_stored_whole_number_names_the_same_cache_as_a_float():
    spec = ModelSpec({"name": "dmc"}, (View(1.0, 32),), min_tumor_share=0.0)
    stored = spec.to_dict() | {"min_tumor_share": 0, "views": [{"mpp": 1, "size_px": 32}]}
    assert json.dumps(ModelSpec.from_dict(stored).to_dict()) == json.dumps(spec.to_dict())


def test_parameter_counts_are_the_papers():
    dmc = build_network(PatchModel().spec())
    assert parameters(dmc) == 305_800
    assert parameters(dmc) + parameters(dmc.view_head) == 306_498
    assert dmc.features(torch.zeros(1, 2, 256, 256, 3, dtype=torch.uint8)).shape == (1, 2, 348)
    assert parameters(PaperFilter()) == 51_282


def test_the_trunk_computes_what_torchvisions_densenet_does():
    from torchvision.models import DenseNet as Reference

    ours, theirs = DenseNet(), Reference(16, (6, 6, 6), 24).features
    theirs.load_state_dict(dict(zip(theirs.state_dict(), ours.state_dict().values(), strict=True)))
    images = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(ours(images), theirs(images).relu(), atol=1e-4, rtol=1e-4)


def test_lgm_against_a_worked_example():
    loss = LargeMarginGaussianMixture(margin=1.0)
    loss.centres.data = torch.tensor([[0.0, 0.0], [2.0, 0.0]])
    # (1, 0), normal: half squared distances 0.5 and 0.5; its own doubles to 1.
    # (2, 2), tumour: 4 and 2; its own doubles to 4.
    classification = (math.log(1 + math.exp(1 - 0.5)) + math.log(2)) / 2
    likelihood = (0.5 + 2) / 2
    value = loss(torch.tensor([[1.0, 0.0], [2.0, 2.0]]), torch.tensor([0, 1]))
    assert value.item() == pytest.approx(classification + likelihood)


@pytest.mark.parametrize("lgm_weight", [0, 0.001, 0.5])
@pytest.mark.parametrize("literal", [False, True])
def test_two_stage_gradients_equal_those_of_the_summed_loss(literal, lgm_weight):
    torch.manual_seed(0)
    spec = PatchModel(size_px=32).spec()
    module = DmcModule(
        spec, build_network(spec), Loss(lgm_weight, literal=literal), OptimizerConfig()
    ).double()
    network, mixture = copy.deepcopy(module.network), copy.deepcopy(module.mixture)
    pixels = torch.randint(0, 256, (4, 2, 32, 32, 3), dtype=torch.uint8)
    labels = torch.tensor([[1, 1, 0], [0, 0, 0], [1, 0, 1], [1, 1, 1]])

    features = network.features(pixels)
    wide, narrow = network.view_head(features[:, 0]), network.view_head(features[:, 1])
    total = cross_entropy(network.main_head(torch.cat([features[:, 0], features[:, 1]], dim=1)), labels[:, 0])
    total = total + (cross_entropy(wide, labels[:, 1]) + cross_entropy(narrow, labels[:, 2])) / 2
    if mixture:
        total = total + lgm_weight * mixture(
            torch.cat([wide, narrow]), torch.cat([labels[:, 1], labels[:, 2]])
        )
    total.backward()

    trunk_passes = []
    next(module.network.trunk.parameters()).register_hook(trunk_passes.append)
    with mock.patch.object(module, "manual_backward", torch.Tensor.backward):
        loss, _ = module.accumulate_gradients(pixels, labels)
    assert loss.item() == pytest.approx(total.item())
    assert len(trunk_passes) == (2 if literal else 1)
    expected = [*network.parameters(), *(mixture.parameters() if mixture else ())]
    for ours, theirs in zip(module.parameters(), expected, strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)


def test_the_camelyon17_network_has_four_blocks_and_ends_in_a_convolution():
    network = build_network(ConvDenseNetModel([0.486], 304).spec())
    kinds = [type(layer) for layer in network.modules()]
    assert kinds.count(torch.nn.AvgPool2d) == 3
    assert torch.nn.Linear not in kinds
    assert network(torch.zeros(3, 1, 304, 304, 3, dtype=torch.uint8)).shape == (3,)


def test_a_frozen_backbone_keeps_its_weights_and_statistics():
    network = build_network(TimmModel(size_px=32, pretrained=True, frozen=True).spec()).train()
    before = copy.deepcopy(network.trunk.state_dict())
    network(torch.randint(0, 256, (2, 2, 32, 32, 3), dtype=torch.uint8)).sum().backward()
    torch.testing.assert_close(network.trunk.state_dict(), before)
    assert {name.split(".")[0] for name, weight in network.named_parameters() if weight.grad is not None} == {
        "main_head"
    }


def test_a_saved_model_describes_itself_and_saves_again_unchanged(model, tmp_path):
    assert [(view.mpp, view.size_px) for view in model.spec.views] == [(1.944, 64), (0.972, 64)]
    assert sorted(model.spec.trained_on.values()) == [f"demo_00{number}" for number in range(5)]
    model.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model.path.read_bytes()


def test_damaged_foreign_newer_and_pickled_models_are_refused(model, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    whole = model.path.read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "flipped").write_bytes(whole[:50_000] + bytes(64) + whole[50_064:])
    torch.save({"state_dict": {}}, tmp_path / "foreign")
    torch.save({"nodescout": Trap()}, tmp_path / "pickled")
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 99}))
    causes = dict.fromkeys(["cut", "flipped", "foreign"], "damaged") | {
        "pickled": "pickled objects",
        "newer": "newer Node",
    }
    for name, cause in causes.items():
        with pytest.raises(NodeScoutError, match=f"{name} .*{cause}"):
            load_model(tmp_path / name)
    assert not (tmp_path / "sprung").exists()
