"""Acts beneath many kinds of stack, and writes down the interpreter's own traceback of each.

Usage: python3 scenes.py ACTION SCENE...

It says "ready", and starts when its standard input ends. Each traceback is a line of the file
`expected`: "NAME FILE:LINE;..." from the root. The scene `callback` needs ./relay.so.
"""

import functools
import gc
import os
import sys
import threading
import time

SPIN_SECONDS = float(os.environ.get("SPIN_SECONDS", 0.03))
expected = os.open("expected", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def choose_action(name):
    """Gives a function that is written in C, and for how much CPU time to repeat it."""
    if name == "getppid":
        return os.getppid, 0
    if name == "sleep":
        return functools.partial(time.sleep, 0.02), 0
    if name == "block":
        return functools.partial(time.sleep, 600), 0
    if name == "spin":
        return functools.partial(sum, range(20000)), SPIN_SECONDS
    if name == "compress":
        import zlib

        return functools.partial(zlib.compress, os.urandom(100000)), SPIN_SECONDS
    import numpy

    return functools.partial(numpy.sin, numpy.arange(1e5)), SPIN_SECONDS


def write_traceback(frame):
    frames = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        if name == "call_through_c":
            frames.append("relay")
        frames.append("%s %s:%d" % (name, code.co_filename, frame.f_lineno))
        frame = frame.f_back
    os.write(expected, (";".join(reversed(frames)) + "\n").encode())


def again(ends):
    if ends:
        return time.thread_time() < ends[0]
    write_traceback(sys._getframe(1))
    ends.append(time.thread_time() + SECONDS)
    return True


def act():
    ends = []
    while again(ends): ACTION()  # On one line, so that the traceback has the action's line.


class Shop:
    def __init__(self, acts):
        if acts:
            act()

    def sell(self):
        def wrap(*_):
            act()

        wrap(
            1,
            2,
        )
        return [act() for _ in "x"]


def methods():
    Shop(False).sell()
    # A hot call of a class gets a frame of the interpreter's own making.
    for turn in range(200):
        Shop(turn == 199)
    try:
        raise KeyError
    except KeyError:
        act()


def produce():
    act()
    try:
        yield
    except KeyError:
        act()
    yield


def delegate():
    yield from produce()


def generators():
    for _ in produce():
        pass
    outer = delegate()
    next(outer)
    outer.throw(KeyError)


async def fetch():
    await asyncio.sleep(0)
    act()


async def serve():
    await fetch()
    await asyncio.gather(fetch())


def coroutines():
    asyncio.run(serve())


def call_through_c(function):
    ctypes.CDLL("./relay.so").relay(ctypes.CFUNCTYPE(None)(function))


def callback():
    call_through_c(lambda: sorted("x", key=lambda _: call_through_c(Shop(False).sell)))


def define(name, file, body="    act()"):
    scope = {"act": act}
    exec(compile("def %s():\n%s" % (name, body), file, "exec"), scope)
    return scope.pop(name)


def names():
    define("café", "/srv/crème.py")()
    define("計算", "/srv/проект.py")()
    define("\U00020000_wide", "/srv/\U0001f40d.py")()
    define("_ZN3not7mangledEv", "/srv/far.py", "    a = 1\n" * 400 + "\n" * 3000 + "    act()")()


def threads():
    workers = [threading.Thread(target=target) for target in (act, Shop(False).sell)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def descend(levels):
    return descend(levels - 1) if levels else act()


def deep():
    sys.setrecursionlimit(2000)
    descend(996)  # With <module>, deep and act, that makes 1,000 frames.


def remade():
    """Makes functions that differ in only their name, file or line, each where the last one was."""
    addresses = set()
    gc.freeze()
    for turn in range(90):
        name, file, gap = (turn if turn // 30 == which else 0 for which in range(3))
        function = define("job_%02d" % name, "/srv/%02d.py" % file, "\n" * gap + "    act()")
        addresses.add(id(function.__code__))
        function()
        del function
        if "t" in sys.abiflags:  # Without the GIL, only the collector frees code.
            gc.collect()
    assert len(addresses) < 45, "the memory was not used again"


def forks():
    for _ in range(5):
        if not os.fork():
            act()
            os._exit(0)
        os.wait()


ACTION, SECONDS = choose_action(sys.argv[1])
if "coroutines" in sys.argv:
    import asyncio
if "callback" in sys.argv:
    import ctypes
print("ready", flush=True)
sys.stdin.read()
for scene in sys.argv[2:]:
    globals()[scene]()
