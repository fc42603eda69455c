#!/bin/sh
set -eu
source=$(cd "$(dirname "$0")/../workloads" && pwd)/names.c
cd "$1"
flags='-O2 -shared -fPIC -nostartfiles -Wl,-z,noseparate-code,-z,norelro,--build-id=none'
# shellcheck disable=SC2086
gcc $flags -gdwarf-4 -o dwarf4 "$source" && clang $flags -gdwarf-5 -o dwarf5 "$source"
objcopy --compress-debug-sections=zlib dwarf4 zlib
objcopy --compress-debug-sections=zstd dwarf4 zstd
objcopy --only-keep-debug --remove-section='.debug*' dwarf4 symbols
xz -0 symbols
objcopy --strip-all --add-section .gnu_debugdata=symbols.xz --add-gnu-debuglink=zlib dwarf4 mini
rm symbols.xz
cp mini no-sections
head -c 8 /dev/zero | dd of=no-sections bs=1 seek=40 conv=notrunc status=none
head -c 4 /dev/zero | dd of=no-sections bs=1 seek=60 conv=notrunc status=none
