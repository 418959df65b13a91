"""Starting the processes of a training run, or joining those that a launcher has started."""

import logging
import os
from typing import NamedTuple

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import SLURMEnvironment, TorchElasticEnvironment
from lightning.fabric.strategies import DDPStrategy

from ecbm_core.errors import EcbmError
from ecbm_core.networks.backbones import pick_device
from ecbm_core.networks.devices import is_one_card_named, present_devices


class ProcessLayout(NamedTuple):
    devices: int  # processes on each machine
    nodes: int


def launched_layout() -> ProcessLayout | None:
    """What torchrun or srun has started."""
    if TorchElasticEnvironment.detect():
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        return ProcessLayout(devices, int(os.environ["WORLD_SIZE"]) // devices)
    if SLURMEnvironment.detect():
        tasks, nodes = int(os.environ["SLURM_NTASKS"]), int(os.environ.get("SLURM_NNODES", 1))
        return ProcessLayout(tasks // nodes, nodes)
    return None


def _layout(devices: int | None, nodes: int, by_default: int) -> ProcessLayout:
    launched = launched_layout()
    if launched is None:
        return ProcessLayout(devices or by_default, nodes)
    if devices not in (None, launched.devices) or nodes not in (1, launched.nodes):
        raise EcbmError(
            f"The launcher has started {launched.devices} processes on each of {launched.nodes} "
            "machines. Leave out --devices and --nodes, or make them agree."
        )
    return launched


def start_fabric(devices: int | None = 1, nodes: int = 1) -> Fabric:
    """On the chosen device. `devices=None` takes every GPU, or what a launcher has started.
    Several processes run under DDP, each by running the same command again."""
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    device = pick_device()
    cards = [device.index]
    if device.type == "cuda" and not is_one_card_named():
        cards = [torch.device(each).index for each in present_devices() if each != "cpu"]
    present = len(cards)
    layout = _layout(devices, nodes, by_default=present)
    if device.type != "cpu" and layout.devices > present:
        raise EcbmError(f"There are {present} GPUs here, not {layout.devices}. Lower --devices.")
    is_several = layout.devices * layout.nodes > 1
    backend = None if torch.distributed.is_nccl_available() else "gloo"  # Windows has no NCCL
    fabric = Fabric(
        accelerator=device.type,
        devices=cards[: layout.devices] if device.type == "cuda" else layout.devices,
        num_nodes=layout.nodes,
        strategy=DDPStrategy(process_group_backend=backend) if is_several else "auto",
    )
    fabric.launch()
    return fabric
