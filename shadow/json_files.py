"""Small files of the store that must survive a crash."""

import json
import os


def write_whole(path: str, value: object) -> None:
    """Write JSON so that no crash leaves a part of it."""
    with open(f"{path}.draft", "w") as file:
        file.write(json.dumps(value))
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)
