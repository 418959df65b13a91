"""How the finder of `blood-cells` is made: `python -m benchmarks.blood_finder OUT.onnx`."""
