#!/bin/sh
set -eu
workloads=$(cd "$(dirname "$0")/../workloads" && pwd)
cd "$1"

# build OUTPUT COMPILER ARGUMENT...
build() {
	output=$1
	shift
	"$@" -O1 -shared -fPIC -nostdlib -fuse-ld=gold -Wl,-z,norelro -o "$output"
}

# embed BINARY FILE: moves the sections of split DWARF into the binary.
embed() {
	for section in $(readelf -SW "$2" | grep -o '\.debug_[a-z_.]*'); do
		objcopy --dump-section "$section=part" "$2" unused
		objcopy --add-section "$section=part" "$1"
	done
	rm -f part unused ./*.dwo ./*.dwp
}

build scopes g++ -g "$workloads/names_scopes.cc"
build summed clang -gdwarf-5 -fdebug-info-for-profiling "$workloads/hot_lines.c"
build folded g++ -g -ffunction-sections -Wl,--icf=all "$workloads/names_folded.c"
build split g++ -gdwarf-4 -gsplit-dwarf "$workloads/names_scopes.cc"
embed split ./*.dwo
build packaged clang++ -gdwarf-5 -gsplit-dwarf "$workloads/names_scopes.cc"
llvm-dwp -o packaged.dwp ./*.dwo
embed packaged packaged.dwp
