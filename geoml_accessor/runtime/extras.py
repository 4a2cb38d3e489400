"""Importing packages that may not be installed."""

from importlib import import_module
from types import ModuleType


def require(module: str, needed_for: str, package: str | None = None) -> ModuleType:
    """Import ``module``, or say what needs it and how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = package or module.partition(".")[0]
        raise ImportError(
            f"{needed_for} needs {package}. Install it with: pip install {package}"
        ) from error
