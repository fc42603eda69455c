"""Python functions that allocate native memory, of which one keeps it."""

import os

kept = []


def remember() -> None:
    kept.append(bytearray(8 << 20))


def forget() -> None:
    bytearray(32 << 20)


for _ in range(4):
    remember()
    forget()
os._exit(0)
