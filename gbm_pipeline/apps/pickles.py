"""A function or an estimator as a pickle, with a digest that changes when its meaning does and not otherwise.

A function or class is saved with the globals and local modules that it uses, but not with the files that it reads.
"""

import dis
import io
import pickle
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import cloudpickle

from gbm_pipeline.errors import GbmError
from gbm_pipeline.store.files import digest

CACHED_FUNCTION = type(cache(int))
NOT_MEANING = {
    *("__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__spec__", "__path__", "__warningregistry__"),
}
"""What Python adds to a class or a module."""


def pickled(given: object, name: str) -> bytes:
    """The user's own code goes in whole, so that `gbm` can load it with neither the notebook nor its modules.

    The digests of its meaning and of the pickle follow it, where loading does not look.
    """
    description = io.BytesIO()
    describer, added = _Describer(description), set[str]()
    try:
        describer.dump(given)
        added = describer.own_modules - {"__main__"} - cloudpickle.list_registry_pickle_by_value()
        for module in added:
            cloudpickle.register_pickle_by_value(sys.modules[module])
        content = cloudpickle.dumps(given)
    except Exception as error:
        raise GbmError(f"{name} cannot be saved, for something that it holds or uses: {error}") from error
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(sys.modules[module])
    _disown(own for _, own in describer.seen.values() if isinstance(own, type))
    return b" ".join([content, digest(description.getbuffer()).encode(), digest(content).encode()])


def means_the_same(stored: bytes, new: bytes) -> bool:
    """The bytes of equal objects differ from one session to the next."""
    content, *digests = stored.rsplit(b" ", 2)
    return digests == [new.rsplit(b" ", 2)[1], digest(content).encode()]


def _disown(classes: Iterable[type]) -> None:
    """Loading a class that cloudpickle knows would overwrite its methods with copies that see no later global."""
    tracker = cloudpickle.cloudpickle
    for own in classes:
        tracker._DYNAMIC_CLASS_TRACKER_BY_ID.pop(tracker._DYNAMIC_CLASS_TRACKER_BY_CLASS.pop(own, ""), None)


class _Describer(cloudpickle.Pickler):
    """Leaves out what differs between sessions: a cell's file name, a class's id, and the order of a set."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.own_modules: set[str] = set()
        self.seen: dict[int, tuple[int, object]] = {}

    def persistent_id(self, obj: object) -> object:
        if type(obj) is str:  # Whether two equal strings are one object would otherwise show.
            return [obj.encode(errors="surrogatepass")]
        if isinstance(obj, set | frozenset):
            return sorted(obj, key=repr)
        if isinstance(obj, CodeType):
            signature = obj.co_argcount, obj.co_kwonlyargcount, obj.co_flags, *obj.co_varnames
            return [obj.co_code, obj.co_exceptiontable, signature, [*obj.co_consts], [*obj.co_names]]
        if isinstance(obj, CACHED_FUNCTION) and _is_own(obj.__module__):  # It would go by its name alone.
            return [obj.__wrapped__]
        if not isinstance(obj, FunctionType | type | ModuleType):
            return None
        module = obj.__name__ if isinstance(obj, ModuleType) else obj.__module__
        if not _is_own(module):
            return None
        if id(obj) in self.seen:
            return self.seen[id(obj)][0]
        self.seen[id(obj)] = len(self.seen), obj
        self.own_modules |= {module} & sys.modules.keys()
        if isinstance(obj, FunctionType):
            used = {name: obj.__globals__[name] for name in sorted(_names(obj.__code__) & obj.__globals__.keys())}
            return [obj.__code__, obj.__doc__, obj.__defaults__, obj.__kwdefaults__, obj.__closure__, vars(obj), used]
        members = {name: value for name, value in vars(obj).items() if name not in NOT_MEANING}
        return [obj.__name__, getattr(obj, "__bases__", ()), members]


def _names(code: CodeType) -> set[str]:
    """The globals that it and the functions inside it read."""
    own = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return own.union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_own(module: str | None) -> bool:
    """Written in the notebook or beside it, and not installed."""
    if module == "__main__" or module not in sys.modules:
        return True
    file = getattr(sys.modules[module], "__file__", None)
    return bool(file) and _is_outside_libraries(str(file))


@cache
def _is_outside_libraries(file: str) -> bool:
    path, homes = Path(file).resolve(), [Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]]
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return path.suffix == ".py" and not is_installed and not any(path.is_relative_to(home.resolve()) for home in homes)
