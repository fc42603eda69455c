# Shared by the tests of lines and of profiles for optimisers. They sample tests/workloads/hot_lines.c
# on paper, so that every count is known.
# shellcheck shell=bash disable=SC2154

# line_of WORDS: the line of hot_lines.c that has this comment.
line_of() {
	grep -nF "/* $1 */" "$WORKLOADS/hot_lines.c" | cut -d: -f1
}

# instructions BINARY FUNCTION: "ADDRESS MNEMONIC OPERANDS" on each line, as objdump reads them.
instructions() {
	"${OBJDUMP:-objdump}" --no-show-raw-insn --disassemble="$2" "$1" |
		sed -nE 's/^ +([0-9a-f]+):\t/\1 /p' | tr '\t' ' '
}

# call_in BINARY FUNCTION PATTERN: the address of the function's call that matches.
call_in() {
	instructions "$1" "$2" | awk -v callee="$3" '$2 ~ /^(call|bl)/ && $0 ~ callee { print $1; exit }'
}

# on_paper BINARY [FUNCTION FILE] < STACKS: see address_profile.js.
on_paper() {
	node "$WORKLOADS/address_profile.js" "$@"
}

# sample_everywhere BINARY: writes BINARY.pb, in which the Nth instruction of mix() has N samples.
sample_everywhere() {
	instructions "$1" mix |
		awk -v callers="$(call_in "$1" work mix) $(call_in "$1" main work)" '{ print NR, $1, callers }' |
		on_paper "$PWD/$1" >"$1.pb"
}

# refused STATUS TEXT ARGUMENT...
refused() {
	run "-$1" "$KTALLY" "${@:3}"
	echo "$output"
	[[ $output = *"$2"* ]]
}
