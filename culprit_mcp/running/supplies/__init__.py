"""What a run needs from the live project that no state holds: dependencies, secrets, generated files, data.

`survey` decides which of the unrecorded paths are copied and which are withheld. It asks `kinds` what a path is,
`scanning` how large it is, `generated` whether it was made from edited sources, and `build_folders` whether CMake or
Meson configured it. `siblings` finds the folders beside the project that are needed too. `inventory` lists a folder
of dependencies.
"""
