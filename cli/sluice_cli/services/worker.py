"""Imports the user's function for `sluice work`."""

import inspect
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path

from sluice import Job
from sluice.masking import masked_text
from sluice.ports import SluiceError


def load_function(name: str) -> Callable[[Job], object]:
    """Takes `module:function` or `path/file.py:function`."""
    module, _, attribute = name.rpartition(":")
    if not (module and attribute):
        raise SluiceError(f"{name!r} must be module:function, such as jobs:render.")
    path = Path(module)
    folder, module = (path.parent, path.stem) if path.suffix == ".py" else (Path(), module)
    sys.path.insert(0, str(folder.resolve()))
    try:
        function: Callable[[Job], object] = pkgutil.resolve_name(f"{module}:{attribute}")
        inspect.signature(function).bind(None)
    except Exception as error:
        cause = masked_text(f"{type(error).__name__}: {error}", 1000)
        raise SluiceError(f"{name} is not a function that takes one job. {cause}") from error
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise SluiceError(f"{name} must not be async, or a generator.")
    return function
