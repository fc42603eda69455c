#!/bin/bash
# A small library with overloads and static probes.
set -eu
g++ -O2 -nostdlib -shared -fPIC -o "$1/probed" -Wl,--build-id=none \
	-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 "$(dirname "$0")/../workloads/probed.cc"
