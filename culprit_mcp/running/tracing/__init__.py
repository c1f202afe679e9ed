"""Finds out which lines of some files a run executes, in Python and in Node.

`tracing` sets a run up and collects what it left. Python is traced by `tracer.py.in`, whose logs `python_logs` reads.
Node writes its own coverage, which `node_coverage` reads with the help of `source_maps` and `preload.cjs`. Both fill in
a `trace.Trace`, and `summary` reduces that to what the ledger keeps.
"""
