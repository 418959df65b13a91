"""Networks that turn pixels into features. timm and transformers are imported only when used."""

from contextlib import AbstractContextManager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from ecbm_core.errors import ModelError
from ecbm_core.networks.devices import chosen_device
from ecbm_core.networks.specs import IMAGENET_MEAN, IMAGENET_STD, BackboneSpec, is_dino

_DINO_PATCH = 14  # pixels per side
_DINO_SPREAD = 0.2  # the standard deviation of the patches' weights, as a share of the side
# Enough to build a network for stored weights, without the hub: its width, layers and heads.
_DINO_SHAPES = {
    "facebook/dinov2-small": (384, 12, 6),
    "facebook/dinov2-base": (768, 12, 12),
    "facebook/dinov2-large": (1024, 24, 16),
}
_DINO_SIZE = 518  # pixels per side that the position embeddings are for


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

    @property
    def is_resnet(self) -> bool:
        return any(type(m).__module__ == "timm.models.resnet" for m in self.modules())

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


class _DinoFeatures(nn.Module):
    """From each of four layers: the class token, and a mean of the patches that favours the
    middle, where the subject usually is."""

    def __init__(self, dino: Any) -> None:
        super().__init__()
        self.dino = dino
        dino.embeddings.mask_token.requires_grad_(False)  # it is never used, which DDP refuses

    def forward(self, x: Tensor) -> Tensor:
        layers = self.dino(x, output_hidden_states=True).hidden_states
        weights = _patch_weights(x.shape[-1] // _DINO_PATCH, x.device)
        quarter = len(layers) // 4
        patches = slice(-len(weights), None)  # after the class token, and any registers
        pooled = []
        for layer in layers[quarter::quarter]:
            tokens = self.dino.layernorm(layer.float())
            pooled += [tokens[:, 0], (tokens[:, patches] * weights).sum(1)]
        return torch.cat(pooled, 1)


def _patch_weights(side: int, device: torch.device) -> Tensor:
    """[side * side, 1] a Gaussian round the middle that sums to 1."""
    offsets = (torch.arange(side, device=device) + 0.5) / side - 0.5
    along = (-0.5 * (offsets / _DINO_SPREAD) ** 2).softmax(0)
    return torch.outer(along, along).reshape(-1, 1)


def build_backbone(spec: BackboneSpec, size: int, *, pretrained: bool) -> BackboneNetwork:
    """The network that `spec` names, with its published weights or with random ones."""
    try:
        backbone = _dino(spec, pretrained) if is_dino(spec.name) else _timm(spec, size, pretrained)
    except ModelError:
        raise
    except Exception as error:  # hub clients raise many unrelated types
        raise ModelError(
            f"The backbone {spec.name} is not on this computer and could not be downloaded "
            f"({_first_cause(error)}). Connect to the internet once, or copy it into the "
            "Hugging Face cache (HF_HOME)."
        ) from error
    return backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _first_cause(error: BaseException) -> str:
    """Return the error that began a chain, such as a proxy's certificate, in one line."""
    while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = cause
    return f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(": .")


def _dino(spec: BackboneSpec, pretrained: bool) -> BackboneNetwork:
    import transformers

    transformers.logging.disable_progress_bar()
    if spec.stages:
        raise ModelError(f"{spec.name} has no stages to choose from. Leave out --stages.")
    if spec.stored and spec.name not in _DINO_SHAPES:
        raise ModelError(
            f"{spec.name} can only be used frozen. To fine-tune, name a timm backbone or one of "
            f"{', '.join(_DINO_SHAPES)}."
        )
    dino = _published_dino(spec.name) if pretrained else _random_dino(spec.name)
    return BackboneNetwork(_DinoFeatures(dino), IMAGENET_MEAN, IMAGENET_STD)


def _published_dino(name: str) -> Any:
    from transformers import AutoModel

    with suppress(OSError):  # no request leaves the machine once the weights are on it
        return AutoModel.from_pretrained(name, local_files_only=True)
    return AutoModel.from_pretrained(name, use_safetensors=True)


def _random_dino(name: str) -> Any:
    from transformers import Dinov2Config, Dinov2Model

    width, layers, heads = _DINO_SHAPES[name]
    config = Dinov2Config(
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        image_size=_DINO_SIZE,
        patch_size=_DINO_PATCH,
    )
    return Dinov2Model(config)


def _timm(spec: BackboneSpec, size: int, pretrained: bool) -> BackboneNetwork:
    import timm

    if not timm.is_model(spec.name):
        raise ModelError(f"'{spec.name}' is not a timm backbone. Try resnet18.a1_in1k.")
    options: dict[str, Any] = {}
    config = timm.get_pretrained_cfg(spec.name)
    if config is not None and config.fixed_input_size:
        options["img_size"] = size
    options |= _up_to_stage(spec, options) if spec.stages else {"num_classes": 0}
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
