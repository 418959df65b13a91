"""Any backbone on a GPU, through torch."""

import torch

from ecbm_core.networks.backbones import BackboneNetwork
from ecbm_core.networks.devices import in_turn
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.specs import Precision, Preprocessing
from ecbm_core.schema import Array


class TorchExtractor(Extractor):
    """It takes the backbone over. Every batch is filled up to one size, since a GPU chooses its
    kernels by the size, and they round differently."""

    def __init__(
        self,
        backbone: BackboneNetwork,
        preprocessing: Preprocessing,
        device: str,
        precision: Precision = "float32",
    ) -> None:
        super().__init__(preprocessing, device, batch_size=32 if device.startswith("cuda") else 8)
        self._is_halved = precision == "bfloat16"
        if device.startswith("cuda"):  # or float32's convolutions would keep only 10 bits
            torch.backends.cudnn.allow_tf32 = False
        with in_turn(device):
            self._backbone = backbone.eval().requires_grad_(False).to(device)

    def _features(self, pixels: Array) -> Array:
        batch = torch.zeros(self.batch_size, *pixels.shape[1:], dtype=torch.uint8)
        batch[: len(pixels)] = torch.from_numpy(pixels)
        halved = torch.autocast(torch.device(self.device).type, torch.bfloat16, self._is_halved)
        with in_turn(self.device), torch.inference_mode(), halved:
            return self._backbone(batch.to(self.device))[: len(pixels)].cpu().numpy()
