#!/usr/bin/env bats
# Frames that are found from other registers than rsp, rbp and rbx, while their callees run.
# shellcheck disable=SC2034 # unwind.bash reads WAYS

load common
load unwind

setup_file() {
	export REGISTERS=$BATS_FILE_TMPDIR/registers
	build_workload "$REGISTERS" unwind/registers.c
}

setup() {
	need_root
	need_tools gojq taskset
	cd "$BATS_TEST_TMPDIR" || return
	WAYS='kernel deferred'
}

check_kept() {
	local kind
	for kind in kept_{rax,rbx,rcx,rdx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15} loaded indexed; do
		nearly_all ";$kind;helper;leaf$END" "${MAIN}in_$kind;$kind;helper;leaf" 100 || return
	done
}

check_saved() {
	local kind
	for kind in saved_r{12,13,14,15}; do
		nearly_all ";$kind;.*;leaf$END" \
			"${MAIN}in_$kind;$kind;compiled;realigned;($FRAME)+compare;leaf" 100 || return
	done
}

@test "any register leads to the caller if the callees leave it alone" {
	profile "$REGISTERS" kept
	check_kept
}

# With 4 KB for tables, BPF hands over at qsort, below the frame that has saved the registers.
@test "r12 to r15 are followed through callees that save and overwrite them" {
	WAYS='kernel deferred resumed'
	profile "$REGISTERS" saved
	check_saved
}

@test "a register that a callee overwrites cuts the stack, and gives no false caller" {
	profile "$REGISTERS" lost
	for kind in direct branch pointer saved; do
		nearly_all "victim_$kind;.*leaf$END" "${CUT}victim_$kind;decoy_(rax|r12);leaf" 100
	done
}

@test "the same registers are followed in perf's recordings" {
	need_tools perf
	WAYS=perf
	for kind in kept saved; do
		perf record -q -N -e cpu-clock:u -F 4999 --call-graph dwarf,4096 -o perf.data \
			"$REGISTERS" $kind
		"$KTALLY" convert perf.data --no-lines -o perf.folded
		check_$kind
	done
}

# bats test_tags=long,sanitized
@test "OpenSSL's AES-GCM, from its own tool and from node" {
	need_tools openssl node
	SAMPLING='-F 499' RING_KB=65536 profile openssl speed -seconds 1 -bytes 16384 -evp aes-128-gcm
	nearly_all 'EVP_EncryptUpdate' '^[^[]' 100
	whole
	SAMPLING='-F 999' RING_KB=131072 profile node "$WORKLOADS/unwind/cipher.js"
	nearly_all 'EVP_CipherUpdate' '^_start;.*node::Start' 100
	whole
}
