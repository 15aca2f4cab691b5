#!/usr/bin/env python3
"""tasks.py [LIBRARY]: Python functions as tasks and stages, through ctypes alone."""

import ctypes as c
import itertools
import sys
from typing import Any, Callable


class Result(c.Structure):
    _fields_ = [("error", c.c_int), ("value", c.c_void_p), ("free_value", c.c_void_p)]


Callback = c.CFUNCTYPE(None, c.POINTER(Result), c.c_void_p, c.POINTER(Result))
FreeFn = c.CFUNCTYPE(None, c.c_void_p)


class Foreign(c.Structure):
    _fields_ = [("fn", Callback), ("arg", c.c_void_p)]


NORMAL, FOREVER, RAISED = 0, 2**64 - 1, 1
P = c.c_void_p
lw = c.CDLL(sys.argv[1] if len(sys.argv) > 1 else "liblaneway.so.1")
SIGNATURES: dict[str, list[Any]] = {  # the result, and then the parameters
    "lw_open": [P, P, P],
    "lw_close": [c.c_int, P],
    "lw_lane_get": [P, P, c.c_char_p],
    "lw_submit": [P, P, c.c_int, P, P, FreeFn],
    "lw_map": [P, P, P, P, P, FreeFn],
    "lw_await": [c.c_int, P, c.c_uint64, c.POINTER(Result)],
    "lw_unref": [None, P],
    "lw_ok": [Result, P, FreeFn],
    "lw_fail_with": [Result, c.c_int, c.c_char_p, P, FreeFn],
    "lw_result_payload": [P, Result, FreeFn],
    "lw_status_text": [c.c_char_p, c.c_int],
}
for name, (returns, *parameters) in SIGNATURES.items():
    getattr(lw, name).restype, getattr(lw, name).argtypes = returns, parameters

# What Laneway holds, by the number that stands for it. The numbers are odd, so none is an address.
held: dict[int, Any] = {}
numbers = itertools.count(1, 2)
release = FreeFn(held.pop)


def hold(thing: Any) -> int:
    number = next(numbers)
    held[number] = thing
    return number


def call(given: Any, foreign: int, out: Any) -> None:
    """An exception must not leave a callback, so it becomes the payload of a failure."""
    function, _ = held[foreign]
    try:
        value = function(held[given[0].value]) if given[0].value else function()
        out[0] = lw.lw_ok(hold(value), release)
    except BaseException as raised:
        out[0] = lw.lw_fail_with(RAISED, ascii(raised).encode(), hold(raised), release)


callback = Callback(call)


def wrap(function: Callable[..., Any]) -> int:
    """An lw_foreign, which lives until Laneway passes its address to release."""
    foreign = Foreign(callback)
    address = foreign.arg = c.addressof(foreign)
    held[address] = function, foreign
    return address


def submit(lane: int, function: Callable[[], Any]) -> int:
    return int(lw.lw_submit(lane, NORMAL, lw.lw_foreign_task, wrap(function), release))


def then(later: int, lane: int, function: Callable[[Any], Any]) -> int:
    return int(lw.lw_map(later, lane, lw.lw_foreign_map, wrap(function), release))


def wait(later: int) -> Any:
    """Consumes the Later, and gives its value or raises its failure."""
    result = Result()
    try:
        status = lw.lw_await(later, FOREVER, result) or result.error
        if not status:
            return held[result.value]
        payload = lw.lw_result_payload(result, release)
        raise held[payload] if payload else RuntimeError(lw.lw_status_text(status).decode())
    finally:
        lw.lw_unref(later)


def main() -> int:
    runtime = lw.lw_open(None, None)
    if not runtime:
        sys.exit("cannot open a runtime")
    io, compute = lw.lw_lane_get(runtime, b"io"), lw.lw_lane_get(runtime, b"compute")
    try:
        print(wait(then(submit(io, lambda: "21"), compute, lambda text: 2 * int(text))))
        wait(then(submit(io, lambda: "many"), compute, int))
    except ValueError as raised:
        print("a stage raised", type(raised).__name__)
    finally:
        status = lw.lw_close(runtime)  # before the interpreter ends, since workers call into it
    print(len(held), "objects are still held")
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main())
