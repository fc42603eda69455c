# Shared by the tests of names, on top of record.bash.
# shellcheck shell=bash

# The hot stack of tests/workloads/names.c: with DWARF, with symbols alone, and with neither.
# shellcheck disable=SC2034
{
	INLINED=';main;visible;hidden;middle;inner(;|$)'
	PLAIN=';main;visible;hidden(;|$)'
	NAMELESS=';names\+0x[0-9a-f]+;names\+0x[0-9a-f]+;names\+0x[0-9a-f]+(;|$)'
}

# name [OPTION...] -- COMMAND...: records to out.folded, with ktally's messages in log. These
# programs are brief, so on a busy machine ktally needs priority to see them alive.
name() {
	local options=()
	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	timeout -s KILL 120 nice -n -15 "$KTALLY" record -q -F 999 -o out.folded "${options[@]}" \
		-- nice -n 15 "${@:2}" 2>log || {
		cat log
		false
	}
}

# mostly PATTERN [PERCENT] [FILE]: the stacks of that many of the samples match; by default 70%.
# The kernel's work to start and end a process is left out, since it varies with the machine's load.
# The rest is for the loader, and for the programs that start the one under test.
mostly() {
	within "$(grep -vE 'execve|do_exit|exc_page_fault' "${3:-out.folded}" | share "$1")" \
		"${2:-70}" 100 && return
	awk '{ print $NF, $0 }' "${3:-out.folded}" | sort -rn | head -n 5
	false
}

never() {
	! grep -E "$1" out.folded
}

warnings() {
	grep '^ktally: warning' log || true
}

no_warning() {
	warnings
	[ -z "$(warnings)" ]
}

# one_warning PATTERN
one_warning() {
	warnings
	[ "$(warnings | wc -l)" = 1 ] && warnings | grep -qE "$1"
}

# build_names FOLDER: `full` with DWARF, `names` stripped, and `names.debug` to go with it.
# `impostor` has the same code at the same addresses, but calls hidden() by another name.
build_names() (
	cd "$1" || exit
	build_workload full names.c -g
	build_workload impostor names.c -g -DHIDDEN=impostor
	objcopy --only-keep-debug full names.debug
	objcopy --only-keep-debug impostor impostor.debug
	strip -o names full
)

build_id_of() {
	readelf -n "$1" 2>/dev/null | awk '/Build ID/ { print $3 }'
}

# debug_path BINARY: where its debug file belongs, below the debug folder.
debug_path() {
	build_id_of "$1" | sed 's|..|.build-id/&/|; s|$|.debug|'
}

# has_lines PROFILE SOURCE FUNCTION...: each is mostly at the line marked "line of FUNCTION".
has_lines() {
	local profile=$1 source=$2 function line pattern=
	shift 2
	for function; do
		line=$(grep -n "line of $function" "$WORKLOADS/$source" | cut -d: -f1)
		pattern+="[^;]*$function $WORKLOADS/$source:$line;"
	done
	stacks "$profile" -lines >lines
	mostly ";${pattern%;}(;|\$)" 50 lines
}

# unseen COMMAND...: records a command that has ended before ktally gets to look at it.
unseen() {
	# shellcheck disable=SC2016
	start_gated sh -c 'read -r _; exec "$@"' sh "$@"
	record_unseen -F 999
}

# attach_to PID: records a process that waits for the file `go`, until it ends.
# shellcheck disable=SC2154
attach_to() {
	start_recording -F 999 -p "$@"
	touch go
	wait "$recorder"
}
