"""Finds the names of this package that a pickle refers to, without loading it."""

import pickletools
import zipfile


def _streams(path):
    if not zipfile.is_zipfile(path):
        return [path.read_bytes()]
    with zipfile.ZipFile(path) as archive:  # torch's, for a value with tensors
        return [archive.read(name) for name in archive.namelist() if name.endswith("data.pkl")]


def _globals(data):
    memo, pushed = {}, [None]
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name == "MEMOIZE":
            memo[len(memo)] = pushed[-1]
        elif opcode.name.endswith("PUT"):
            memo[argument] = pushed[-1]
        elif opcode.name.endswith("GET"):
            pushed.append(memo[argument])
        elif opcode.name != "FRAME":
            if opcode.name == "STACK_GLOBAL":
                yield ".".join(pushed[-2:])
            elif opcode.name == "GLOBAL":
                yield argument.replace(" ", ".")
            pushed.append(argument)


def names_in(*paths):
    found = (name for path in paths for data in _streams(path) for name in _globals(data))
    prefix = "jupyter_expman."
    return {name.removeprefix(prefix) for name in found if name.startswith(prefix)}
