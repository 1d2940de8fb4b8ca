"""Importing the class that `estimator: MODULE:CLASS` names, and checking its arguments."""

import importlib
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Any, cast

from trainables.errors import InputError, suggest

#: The form of a valid name, MODULE:CLASS.
NAME = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*(?<!\.py):[^\W\d]\w*")
_INSTALL = (
    "Install it with pip (on every node, if you use a cluster). If it is your own file, put it "
    "beside the search space or in the working folder"
)
#: Installing cblearn with its dependencies would downgrade NumPy to version 1, although its
#: estimators work with NumPy 2.
_CBLEARN = "Use cblearn.embedding, after `pip install --no-deps cblearn sparse` on every machine"


def estimator_class(name: str) -> type:
    """Import a class that has a `fit` method. The text of an InputError follows the name."""
    module_name, _, class_name = name.partition(":")
    if "__main__" in module_name.split("."):
        raise InputError(
            "is in the running script or notebook, which other processes cannot import. Move the "
            "class to a .py file of its own"
        )
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        remedy = _CBLEARN if module_name.startswith("cblearn.") else _INSTALL
        raise InputError(
            f"cannot be imported, as there is no module {error.name}. {remedy}"
        ) from None
    except (Exception, SystemExit) as error:  # The user's code may raise anything.
        raise InputError(f"cannot be imported ({described(error)})") from None
    kind: Any = getattr(module, class_name, None)
    if not _is_estimator(kind):
        fault = (
            "is not a class with a fit method" if class_name in dir(module) else "does not exist"
        )
        known = [key for key, value in vars(module).items() if _is_estimator(value)]
        raise InputError(f"{fault}. {suggest(class_name, known)}".rstrip(".") if known else fault)
    needed = _required(kind.fit)[2:]  # After self and X.
    if extra := [name for name in needed if name != "n_objects"]:
        raise InputError(f"has a fit that needs {extra[0]}. The method is called as fit(X)")
    return cast(type, kind)


def parameters_of(function: Callable[..., Any]) -> Mapping[str, Parameter] | None:
    """Return the parameters of a function or class, or None if it has no readable signature."""
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return None


def argument_faults(kind: type, given: Collection[str]) -> dict[str, str]:
    """Return a message for each missing or unknown argument, to follow the argument's name."""
    if (parameters := parameters_of(kind)) is None:
        return {}
    faults = {
        name: f"is missing, and {kind.__name__} needs it. Add it."
        for name in _required(kind)
        if name not in (*given, "random_state", "device")
    }
    if not any(own.kind is Parameter.VAR_KEYWORD for own in parameters.values()):
        for name in (name for name in given if name not in parameters):
            remedy = suggest(name, parameters) if parameters else "Remove it."
            faults[name] = f"is not an argument of {kind.__name__}. {remedy}"
    return faults


def _required(function: Callable[..., Any]) -> list[str]:
    starred = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    parameters = (parameters_of(function) or {}).values()
    return [own.name for own in parameters if own.default is own.empty and own.kind not in starred]


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}".rstrip(".: ")


def _is_estimator(value: object) -> bool:
    return inspect.isclass(value) and callable(getattr(value, "fit", None))
