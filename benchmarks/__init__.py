"""Speed, memory and accuracy targets. `python -m benchmarks --help` lists them."""
