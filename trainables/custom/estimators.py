"""The class that `estimator: MODULE:CLASS` names, and whether it takes some arguments."""

import importlib
import inspect
import re
from collections.abc import Collection
from inspect import Parameter

from trainables.errors import InputError, suggest

#: The whole text of a legal name.
NAME = re.compile(r"(?P<module>[^\W\d]\w*(\.[^\W\d]\w*)*):(?P<class>[^\W\d]\w*)")
_INSTALL = (
    "Install it with pip, on a cluster on every node. A file of your own goes beside the search "
    "space or in the working folder"
)
#: A plain installation would replace NumPy 2, with which its estimators work, by NumPy 1.
_CBLEARN = "Use cblearn.embedding, after `pip install --no-deps cblearn sparse` on every machine"


def estimator_class(name: str) -> type:
    """Import a class that has a `fit` method. An InputError's text completes "<name> ..."."""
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
    except (Exception, SystemExit) as error:  # It is the user's code.
        raise InputError(f"cannot be imported ({described(error)})") from None
    kind = getattr(module, class_name, None)
    if kind is None:
        known = [key for key, value in vars(module).items() if _is_estimator(value)]
        raise InputError(
            f"does not exist. {suggest(class_name, known) if known else ''}".rstrip(". ")
        )
    if not _is_estimator(kind):
        raise InputError("is not a class with a fit method")
    return kind  # type: ignore[no-any-return]


def argument_faults(kind: type, given: Collection[str]) -> dict[str, str]:
    """Say which arguments the class lacks or needs. Each text completes "<argument> ..."."""
    parameters = inspect.signature(kind).parameters.values()
    named = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    }
    faults = {
        name: f"is missing, and {kind.__name__} needs it. Add it."
        for name, default in named.items()
        if default is Parameter.empty and name not in (*given, "random_state")
    }
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters):
        for name in (name for name in given if name not in named):
            remedy = suggest(name, named) if named else "Remove it."
            faults[name] = f"is not an argument of {kind.__name__}. {remedy}"
    return faults


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}".rstrip(".: ")


def _is_estimator(value: object) -> bool:
    return inspect.isclass(value) and callable(getattr(value, "fit", None))
