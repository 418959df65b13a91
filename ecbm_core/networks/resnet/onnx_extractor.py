"""A stored ResNet-18 on the CPU, through ONNX Runtime. It needs no export, and with Winograd's
convolution it is over a third faster than `compiled`."""

from collections.abc import Mapping
from concurrent.futures import Future
from threading import Thread

import numpy as np

from ecbm_core.networks.devices import cpu_threads
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.specs import BackboneSpec, Preprocessing
from ecbm_core.schema import Array

_RESNET = "resnet18.a1_in1k"  # of the bundled models, and of fine-tuning by default


def can_run(spec: BackboneSpec) -> bool:
    return spec.stored and spec.name == _RESNET


class OnnxExtractor(Extractor):
    """Each core takes its own share of a batch, so none waits for another between two layers."""

    def __init__(
        self, spec: BackboneSpec, weights: Mapping[str, Array], preprocessing: Preprocessing
    ) -> None:
        import onnxruntime

        from ecbm_core.networks.resnet.resnet_graph import resnet_graph

        self._threads = cpu_threads()
        super().__init__(preprocessing, "cpu", batch_size=8 * self._threads)  # 8 stay in its cache
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # its errors are raised, and need not be printed too
        graph = resnet_graph(spec, weights, preprocessing.size)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def _features(self, pixels: Array) -> Array:
        own, *shares = np.array_split(pixels, min(self._threads, len(pixels)))
        others = [self._start(share) for share in shares]
        return np.concatenate([self._run(own), *(other.result() for other in others)])

    def _start(self, pixels: Array) -> Future[Array]:
        """In a new thread, since a pool stops working after a fork or once the main thread ends."""
        features = Future[Array]()

        def run() -> None:
            try:
                features.set_result(self._run(pixels))
            except Exception as error:
                features.set_exception(error)

        Thread(target=run, name="ecbm-backbone").start()
        return features

    def _run(self, pixels: Array) -> Array:
        (features,) = self._session.run(None, {"pixels": pixels})
        return features
