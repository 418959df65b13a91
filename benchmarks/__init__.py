"""The figures of docs/development/benchmarks.md: speed, memory and accuracy. See `python -m
benchmarks -h`."""
