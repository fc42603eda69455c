#!/bin/sh
set -eu
source=$(realpath "$(dirname "$0")/../workloads/jitdump/compiler.c")
cd "$1"
gcc -O2 -D_GNU_SOURCE -fno-optimize-sibling-calls -o compiler "$source"
./compiler plain replace move </dev/null >/dev/null
./compiler shifted early </dev/null >/dev/null
rm compiler
