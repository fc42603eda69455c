#!/bin/bash
# Zeroes leave the heap as it is.
set -eu

head -c 2560 /dev/zero >"$1/sound"
