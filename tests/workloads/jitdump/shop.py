"""Calls getppid() 30 times from one function, and 10 times from another."""

import os


def price() -> None:
    os.getppid()


def tax() -> None:
    os.getppid()


print(os.getpid())
for action in [price] * 30 + [tax] * 10:
    action()
