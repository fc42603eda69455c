# libktally and perf_to_profile, as other programs use them.

load common
load convert

setup_file() {
	export STAGE=$BATS_FILE_TMPDIR/stage RECORDING=$BATS_FILE_TMPDIR/perf.data
	export LIB=$STAGE/opt/k/lib PKG_CONFIG_SYSROOT_DIR=$STAGE
	export PKG_CONFIG_PATH=$LIB/pkgconfig
	local build=${KTALLY%/*}
	PKG_CONFIG_SYSROOT_DIR='' MAKEFLAGS='' make -s -C "$ROOT" -o library install-library \
		BUILD="$build" DESTDIR="$STAGE" PREFIX=/opt/k
	can_record || return 0
	cd "$BATS_FILE_TMPDIR" || return
	build_workload shares shares.c
	perf_record "$RECORDING" -- sh -c './shares 0.1; ./shares 0.1'
}

setup() {
	need_recordings
	SANITIZERS=()
	[[ $KTALLY != */san/* ]] || SANITIZERS=('-fsanitize=address,undefined')
}

# The example writes profiles that hold all samples between them, and reports perf's times.
check_example() {
	local file pid first last
	"$@" "$RECORDING" >listing
	[ "$(for file in *.pb.gz; do stacks "$file"; done | total)" = "$(perf_samples "$RECORDING")" ]
	read -r file _ pid _ first _ last < <(for file in *.pb.gz; do
		stacks "$file" | grep -q major && grep "^$file " listing
	done)
	perf script -i "$RECORDING" --pid "$pid" -c shares,helper --ns -F time | tr -d ' .:' >by-perf
	[ "$first $last" = "$(head -1 by-perf) $(tail -1 by-perf)" ]
	[ "$(label_keys "$file")" = "thread_comm tid" ]
}

@test "the example works against the installed shared library" {
	# shellcheck disable=SC2046
	cc -std=c99 -Wall -Wextra -pedantic -Werror "${SANITIZERS[@]}" "$ROOT/docs/examples/split.c" \
		$(pkg-config --cflags --libs ktally) -o split
	readelf -d split | grep -q 'NEEDED.*\[libktally.so.0\]'
	check_example env LD_LIBRARY_PATH="$LIB" ./split
}

@test "the example works against the static library, beside names that it uses inside" {
	echo 'int map_find, profile_new, input_open;' >clash.c
	# shellcheck disable=SC2046
	cc "${SANITIZERS[@]}" "$ROOT/docs/examples/split.c" clash.c -o split \
		$(pkg-config --cflags --libs --static ktally | sed 's/-lktally/-l:libktally.a/')
	check_example ./split
}

@test "both libraries export what the headers declare, and nothing else" {
	cat "$STAGE"/opt/k/include/ktally/*.h | tr '\n' ' ' |
		grep -oP 'KTALLY_API[^(;]*?\K\bktally_\w+(?=\()' | sort >declared
	grep -q ktally_ftrace_open declared
	nm -D --defined-only "$LIB/libktally.so" | awk '$2 != "A" { print $3 }' |
		sed 's/@@KTALLY_.*//; t; s/$/ has no version/' | sort | diff declared -
	nm -g --defined-only "$LIB/libktally.a" | awk 'NF == 3 { print $3 }' | sort | diff declared -
	readelf -d "$LIB/libktally.so" >dynamic
	run -1 grep -E 'libbpf|libcurl|libmicrohttpd' dynamic
}

@test "the headers serve C++" {
	printf '#include <ktally/%s.h>\n' ktally ftrace >both.cc
	echo 'int main() { return !ktally_version(); }' >>both.cc
	# shellcheck disable=SC2046
	g++ -Wall -Werror "${SANITIZERS[@]}" both.cc $(pkg-config --cflags --libs ktally) -o both
	LD_LIBRARY_PATH=$LIB ./both
}

# bats test_tags=long,sanitized
@test "the stand-alone pprof opens perf.data through perf_to_profile" {
	[ -d /usr/share/gocode/src/github.com/google/pprof ] || missing "needs golang-github-google-pprof-dev"
	GO111MODULE=off GOPATH=/usr/share/gocode go build -ldflags='-s -w' -o pprof github.com/google/pprof
	PATH=${KTALLY%/*}:$PATH PPROF_TMPDIR=$PWD ./pprof -top -sample_index=0 "$RECORDING" >top
	grep -q "of $(perf_samples "$RECORDING") total" top
	within "$(awk '$NF == "major" { print $5 + 0 }' top)" 35 65
}
