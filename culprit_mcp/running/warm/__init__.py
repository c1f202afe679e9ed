"""What a run has compiled or installed, and the next state may use too. When in doubt, it is thrown away.

`warmth` is what the copy uses. It asks one module for each kind: `bytecode` for Python's, `cargo`, `configured` for
CMake and Meson, `tox`, and `installation` for an install that `install_commands` finds at the start of a command.
`jest` does the same within TMPDIR. `step` says how two states differ, and `pruning` empties a folder but for a part.
"""
