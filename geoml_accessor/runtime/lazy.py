"""Names and objects that load their module, and its heavy imports, only when used."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any


@dataclass(eq=False)
class Deferred:
    """An object that is made when its ``value`` is first read."""

    make: Callable[[], Any]

    @cached_property
    def value(self) -> Any:
        return self.make()


def lazy_names(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a ``__getattr__`` for ``package``, given the submodule that holds each name."""

    def look_up(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return look_up
