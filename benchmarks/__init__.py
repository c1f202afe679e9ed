"""Each figure beside its peer's, from the same run. `python -m benchmarks` prints them all."""
