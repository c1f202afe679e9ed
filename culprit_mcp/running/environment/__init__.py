"""The environment of a run: the user's own, with every way back to the live project turned towards the copy.

`surroundings` looks at the user's machine once for a search, and `fingerprint` tells whether that has changed since an
earlier one. `variables` derives each worker's variables from it, and gives the run's Python `sitecustomize.py.in`.
"""
