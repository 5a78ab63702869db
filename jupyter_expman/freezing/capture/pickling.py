"""cloudpickle, adapted to notebooks and to tensors."""

from __future__ import annotations

import functools
import logging
import pickle
import sys
import types
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import cloudpickle

from ..restore import rebuild
from . import bytecode, generators, process_settings

_CachedFunction = type(functools.lru_cache(len))
_ZIP_MAGIC = b"PK"


class _HasTensors(BaseException):  # not an Exception, which a user's __getstate__ might swallow
    pass


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles notebook definitions by value. Subclasses watch or steer that through the hooks."""

    handles_tensors = False
    is_ours = True  # this package will read the file, and not the user's own code

    def by_value(self, definition: Any, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        """Called for each class and function that is stored as code, not by its name."""
        # cloudpickle tags a class with an id, and loading overwrites any live class with that id.
        return with_class_id(reduced, None) if isinstance(definition, type) else reduced

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if kind.__module__ == "torch.storage" and not self.handles_tensors:
            raise _HasTensors
        if kind is _CachedFunction and not _importable(obj):
            settings = obj.cache_parameters()
            return rebuild.cached_function, (
                obj.__wrapped__,
                settings["maxsize"],
                settings["typed"],
            )
        if self.is_ours and isinstance(obj, Path) and kind.__module__.startswith("pathlib"):
            return rebuild.path, (obj.as_posix(),)
        if self.is_ours and kind.__name__ == "ndarray" and kind.__module__ == "cupy":
            return rebuild.cupy_array, (obj.get(order="A"),)
        if kind is types.FunctionType and "_clear_cache" in vars(obj) and not _importable(obj):
            return rebuild.dispatcher, (dict(obj.registry),)
        if kind.__name__ == "DistributedDataParallel" and kind.__module__.startswith("torch."):
            return rebuild.itself, (obj.module,)  # the wrapper loads only inside its process group
        if kind is functools.cached_property:
            return rebuild.cached_property, (obj.func, obj.attrname)
        reduced = super().reducer_override(obj)
        # Only definitions that go by value have the six-part form, with a state setter.
        if reduced is not NotImplemented and len(reduced) == 6:
            if isinstance(obj, type):  # cloudpickle forgets what a nested class is nested in
                reduced[2][0]["__qualname__"] = obj.__qualname__
            else:  # and it misses the globals that only the body of a class inside reads
                known, names = obj.__globals__, bytecode.globals_read(obj.__code__)
                reduced[2][1]["__globals__"].update({n: known[n] for n in names if n in known})
            return self.by_value(obj, reduced)
        return reduced


class Freezer(Pickler):
    """For what a notebook hands to its trials: it knows their stand-ins for a kernel's objects."""

    words: Sequence[str] = ()  # the parameters' texts, by which a function may look globals up

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, logging.Logger):
            name = "" if obj is logging.root else obj.name
            return rebuild.logger, (name, *process_settings.logger_state(obj))
        if type(obj) is types.MethodType and obj.__name__ == "get_ipython":
            return rebuild.itself, (rebuild.no_ipython,)
        if type(obj).__module__ == "ipykernel.iostream":
            return getattr, (sys, obj.name)
        if reduced := generators.reduced(obj) or _by_place(obj):
            return reduced
        reduced = super().reducer_override(obj)
        if reduced is NotImplemented and type(obj) is types.FunctionType and is_notebooks(obj):
            # With `functools.wraps`, a patch passes for the library's function that it replaces.
            module, obj.__module__ = obj.__module__, "__main__"
            try:
                reduced = super().reducer_override(obj)
            finally:
                obj.__module__ = module
        if type(obj) is types.FunctionType and reduced is not NotImplemented and len(reduced) == 6:
            reduced[2][1]["__globals__"].update(bytecode.globals_named(obj, self.words))
        return reduced


# Besides a function, all that `is_notebooks` may hold for.
HOLDERS_OF_CODE = (type, staticmethod, classmethod, functools.partial, functools.partialmethod)


def is_notebooks(value: Any) -> bool:
    """Tell whether it is a function or a class that the notebook has defined."""
    kind = type(value)
    if kind is types.FunctionType:
        return value.__globals__ is vars(sys.modules["__main__"])
    if kind in (staticmethod, classmethod):
        return is_notebooks(value.__func__)
    if kind in (functools.partial, functools.partialmethod):
        return is_notebooks(value.func)
    return issubclass(kind, type) and vars(value).get("__module__") == "__main__"


def _by_place(obj: Any) -> Any:
    """For a module of a class of its own, and for what a notebook has replaced in a library."""
    if isinstance(obj, types.ModuleType):
        is_special = type(obj) is not types.ModuleType and sys.modules.get(obj.__name__) is obj
        return (rebuild.at, ((obj.__name__,),)) if is_special else None
    if not isinstance(obj, type | types.FunctionType | types.BuiltinFunctionType):
        return None
    if obj.__module__ in sys.modules and obj.__module__ != "__main__" and not is_notebooks(obj):
        with suppress(AttributeError):
            if is_notebooks(rebuild.at(place := (obj.__module__, *obj.__qualname__.split(".")))):
                return rebuild.at, (place,)  # a trial loads this before it makes the replacement
    return None


def with_class_id(reduced: tuple[Any, ...], class_id: str | None) -> tuple[Any, ...]:
    make, (*before, _, extra), *rest = reduced
    return make, (*before, class_id, extra), *rest


def is_current(definition: Any) -> bool:
    """Tell whether the notebook still knows this class or function under its own name."""
    return getattr(sys.modules["__main__"], definition.__qualname__, None) is definition


def _importable(obj: Any) -> bool:
    home = sys.modules.get(obj.__module__)
    return obj.__module__ != "__main__" and getattr(home, obj.__qualname__, None) is obj


def dump(obj: Any, file: BinaryIO, pickler: type[Pickler] = Pickler) -> None:
    """Write a plain pickle, or torch's archive if there are tensors in it.

    Only torch's own format keeps views of one storage shared, and loads GPU tensors on a CPU.
    """
    try:
        pickler(file, protocol=pickle.HIGHEST_PROTOCOL).dump(obj)
    except _HasTensors:
        file.seek(0)
        file.truncate()
        dump_with_torch(obj, file, pickler, pickle.HIGHEST_PROTOCOL)


def dump_with_torch(obj: Any, file: BinaryIO, pickler: type[Pickler], protocol: int) -> None:
    import torch

    module = types.ModuleType("pickle")
    vars(module).update(Pickler=type("Pickler", (pickler,), {"handles_tensors": True}))
    torch.save(obj, file, pickle_module=module, pickle_protocol=protocol)


def load(path: Path, *, to_cpu: bool, devices: dict[str, str] | None = None) -> Any:
    """Read what `dump` wrote. A few more bytes may follow it in the file.

    `devices` says where the tensors of a device are to go.
    """
    with open(path, "rb") as file:
        is_archive = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
        file.seek(0)
        if not is_archive:
            return pickle.load(file)
        import torch

        to_cpu = to_cpu or not torch.cuda.is_available()
        return torch.load(file, map_location="cpu" if to_cpu else devices, weights_only=False)


def watching(
    hook: Callable[[Any, tuple[Any, ...]], tuple[Any, ...]], base: Any = Pickler
) -> type[Pickler]:
    """Return a pickler that passes each by-value definition, as it would be stored, to `hook`."""

    class Watching(base):  # type: ignore[misc]
        def by_value(self, definition: Any, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
            return hook(definition, super().by_value(definition, reduced))

    return Watching
