"""An app with a function of every shape. Each returns "ok"."""

import asyncio
import contextlib
import functools
import sys
import typing

ROUTES = {}


def route(function):
    ROUTES[function.__name__] = function


@route
def routed():
    return "ok"


def bound(answer):
    """Its docstring."""
    return answer


BOUND = functools.partial(bound, "ok")


def outer():
    def inner():
        nonlocal answer
        answer = answer.lower()
        return answer

    answer = "OK"
    return inner


def one_line(): return "ok"  # fmt: skip


def only_a_docstring():
    """Nothing else."""


def sees_its_locals(first, *rest, named=1):
    global ROUTES
    return "ok" if sorted(locals()) == ["first", "named", "rest"] else sorted(locals())


@functools.cache
def cached():
    return "ok"


@typing.overload
def overloaded(value: int) -> int: ...
@typing.overload
def overloaded(value: str) -> str: ...
def overloaded(value):
    return value


if sys.platform == "win32":

    def conditional():
        return "windows"
else:

    def conditional():
        return "ok"


def generator():
    yield "ok"


@contextlib.contextmanager
def managed():
    yield "ok"


async def coroutine():
    return "ok"


async def async_generator():
    yield "ok"


class Parent:
    def method(self):
        return "ok"


class Thing(Parent):
    def method(self):
        return super().method()

    @staticmethod
    def static():
        return "ok"

    @classmethod
    def of_class(cls):
        return "ok"

    def __private(self):
        return "ok"

    def __call__(self):
        return self.__private()

    @property
    def value(self):
        return "ok"

    @value.setter
    def value(self, value):
        self.stored = value

    class Inner:
        def method(self):
            return "ok"


def _enter():
    with managed() as answer:
        return answer


async def _drain():
    return "".join([item async for item in async_generator()])


CALLS = {
    "routed": ROUTES["routed"],
    "bound": BOUND,
    "outer.<locals>.inner": outer(),
    "one_line": one_line,
    "only_a_docstring": lambda: only_a_docstring() or "ok",
    "sees_its_locals": lambda: sees_its_locals(1),
    "cached": cached,
    "overloaded": lambda: overloaded("ok"),
    "conditional": conditional,
    "generator": lambda: "".join(generator()),
    "managed": _enter,
    "coroutine": lambda: asyncio.run(coroutine()),
    "async_generator": lambda: asyncio.run(_drain()),
    "Thing.method": Thing().method,
    "Thing.static": Thing.static,
    "Thing.of_class": Thing.of_class,
    "Thing.__private": Thing(),
    "Thing.value": lambda: Thing().value,
    "Thing.value.setter": lambda: setattr(Thing(), "value", 1) or "ok",
    "Thing.Inner.method": Thing.Inner().method,
}
