"""Networks that turn pixels into features, in torch. timm is imported only when it is used."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ecbm_core.errors import ModelError
from ecbm_core.networks.devices import chosen_device
from ecbm_core.networks.published import explaining_download, weights_file
from ecbm_core.networks.specs import IMAGENET_MEAN, IMAGENET_STD, BackboneSpec, is_dino
from ecbm_core.networks.weights import from_arrays
from ecbm_core.schema import Array


def pick_device() -> torch.device:
    return torch.device(chosen_device())


def mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    """bfloat16 where the hardware has it: recent GPUs, and CPUs with AVX-512 BF16 or AMX."""
    if device.type == "cuda":
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        fast = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)


class BackboneNetwork(nn.Module):
    """[B, S, S, 3] bytes -> [B, width] features."""

    mean: Tensor
    std: Tensor

    def __init__(self, net: nn.Module, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.net = net
        self.register_buffer("mean", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        # Permuting without a copy leaves the batch in channels-last order.
        return self.net(((pixels - self.mean) / self.std).permute(0, 3, 1, 2)).float()

    def width(self, size: int) -> int:
        """The number of features of an image with `size` pixels per side."""
        was_training = self.training
        with torch.no_grad():
            features = self.eval()(torch.zeros(1, size, size, 3, device=self.mean.device))
        self.train(was_training)
        return int(features.shape[1])


class _FirstStages(nn.Module):
    """The mean over the image of the last stage that is kept."""

    def __init__(self, stages: nn.Module) -> None:
        super().__init__()
        self.stages = stages
        has_channels_last = getattr(stages, "output_fmt", None) == "NHWC"  # as Swin has
        self._across = (1, 2) if has_channels_last else (2, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.stages(x)[-1].mean(self._across)


def build_backbone(spec: BackboneSpec, size: int, *, pretrained: bool) -> BackboneNetwork:
    """The network that `spec` names, with its published weights or with random ones."""
    with explaining_download(spec.name):
        backbone = (_dino if is_dino(spec.name) else _timm)(spec, size, pretrained)
    return backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def restore_backbone(
    spec: BackboneSpec, size: int, weights: Mapping[str, Array]
) -> BackboneNetwork:
    """The network with stored weights. Raise a KeyError or a RuntimeError if they don't fit."""
    backbone = build_backbone(spec, size, pretrained=False)
    if "net.dino.layernorm.weight" in weights:  # formats 1 and 2 keep DINOv2's published names
        dino: Any = backbone.net
        dino.load_published({name: torch.tensor(each) for name, each in weights.items()})
    else:
        from_arrays(backbone, weights)
    return backbone


def revision_of(spec: BackboneSpec) -> str | None:
    """Return the commit of the published weights, which may take their download. None if the hub
    does not hold them."""
    repository = spec.name if is_dino(spec.name) else _timms_repository(spec.name)
    with explaining_download(spec.name):
        return repository and weights_file(repository, None).parent.name


def _dino(spec: BackboneSpec, size: int, pretrained: bool) -> BackboneNetwork:
    from ecbm_core.networks.dino import DinoFeatures

    if spec.stages:
        raise ModelError(f"{spec.name} has no stages to choose from. Leave out --stages.")
    dino = DinoFeatures(spec.name, size)
    if pretrained:
        dino.load_published(load_file(weights_file(spec.name, spec.pinned_revision)))
    return BackboneNetwork(dino, IMAGENET_MEAN, IMAGENET_STD)


def _timms_repository(name: str) -> str | None:
    import timm

    config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    return config.hf_hub_id if config and not config.hf_hub_filename else None


def _timm(spec: BackboneSpec, size: int, pretrained: bool) -> BackboneNetwork:
    import timm

    if not timm.is_model(spec.name):
        raise ModelError(f"'{spec.name}' is not a timm backbone. Try resnet18.a1_in1k.")
    options: dict[str, Any] = {}
    config = timm.get_pretrained_cfg(spec.name)
    if config is not None and config.fixed_input_size:
        options["img_size"] = size
    options |= _up_to_stage(spec, options) if spec.stages else {"num_classes": 0}
    if spec.pinned_revision and (repository := _timms_repository(spec.name)):
        options["pretrained_cfg_overlay"] = {"hf_hub_id": f"{repository}@{spec.pinned_revision}"}
    net = timm.create_model(spec.name, pretrained=pretrained, **options)
    colours = timm.data.resolve_model_data_config(net)
    return BackboneNetwork(
        _FirstStages(net) if spec.stages else net, colours["mean"], colours["std"]
    )


def _up_to_stage(spec: BackboneSpec, options: dict[str, Any]) -> dict[str, Any]:
    """The options that cut a timm network short. They are tried before any download."""
    import timm

    cut = {"features_only": True, "out_indices": (spec.stages,)}
    try:
        with torch.random.fork_rng(devices=[]):  # so that the trial changes no seeded weights
            trial = timm.create_model(spec.name, pretrained=False, **options, **cut)
        trial.feature_info.channels()  # type: ignore[union-attr, operator]
    except (IndexError, AssertionError, RuntimeError) as error:
        raise ModelError(
            f"{spec.name} can't be cut after stage {spec.stages}. Lower --stages, or leave it out."
        ) from error
    return cut
