"""Turns whatever leads to a live place towards its stand-in, so that a run cannot reach the user's things.

`path_map` knows the stand-ins, and rewrites paths in text and in commands. `rewritten_files` applies it to a state's
own files, and `copier` to the supplies as it copies them, with the help of `cloning` and `bytecode`. `link_targets`
does the same for symbolic links. `cargo` and `compose` deal with two tools that find the user's things by other means
than a path.
"""
