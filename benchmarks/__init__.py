"""The figures of docs/development/benchmarks.md. See `python -m benchmarks -h`."""
