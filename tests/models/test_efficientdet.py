import importlib
import sys

import pytest
import torch

from pollen_lab.core.errors import UserError
from pollen_lab.models.detector import Target
from pollen_lab.models.efficientdet import EfficientDet, effdet


@pytest.fixture(scope="module")
def model():
    return EfficientDet(3, "efficientdet_d0", anchor_scale=4)


def test_loss_is_that_of_effdet_built_for_the_size(model):
    config = effdet.get_efficientdet_config("efficientdet_d0")
    config.num_classes, config.image_size, config.redundant_bias = 3, (128, 256), True
    reference = effdet.DetBenchTrain(effdet.EfficientDet(config, pretrained_backbone=False))
    reference.model.load_state_dict(model.network.state_dict())
    images, box, label = torch.rand(1, 3, 128, 256), torch.tensor([[150.0, 20, 220, 60]]), torch.tensor([2])
    with torch.no_grad():
        torch.manual_seed(0)  # for stochastic depth
        ours = model.train().loss(images, [Target(box, label)])
        torch.manual_seed(0)
        theirs = reference(model.normalise(images), {"bbox": [box[:, [1, 0, 3, 2]]], "cls": [label + 1]})
    torch.testing.assert_close(sum(ours.values()), theirs["loss"], rtol=1e-3, atol=0)


def test_anchors_keep_their_strides_at_any_size(model):
    with torch.no_grad():
        logits, _, anchors = model.eval()(torch.rand(1, 3, 96, 160))
    assert logits.shape[1] == len(anchors)
    assert anchors[9].tolist() == [4 - 16, 12 - 16, 4 + 16, 12 + 16]
    assert anchors[-9].tolist() == [64 - 256, 192 - 256, 64 + 256, 192 + 256]


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "effdet", None)
    monkeypatch.delitem(sys.modules, EfficientDet.__module__)
    with pytest.raises(UserError, match=r'pip install -e ".\[effdet\]"'):
        importlib.import_module(EfficientDet.__module__)
