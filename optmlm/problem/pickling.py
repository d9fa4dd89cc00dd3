"""A built Pyomo model as bytes. Pyomo keeps each rule, and pickle refuses a local function."""

import pickle
from io import BytesIO
from types import FunctionType
from typing import Any

from optmlm.errors import InputError
from optmlm.results import Model


def pickled(model: Model) -> bytes:
    content = BytesIO()
    _WithoutRules(content).dump(model)
    return content.getvalue()


class _WithoutRules(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        local = isinstance(thing, FunctionType) and "<" in thing.__qualname__
        return (_LostRule, (thing.__name__,)) if local else NotImplemented


class _LostRule:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *arguments: Any) -> None:
        raise InputError(f"The rule {self.__name__} was not pickled. Build the model again.")
