#!/usr/bin/env bats
# Whole and right stacks through unusual frames, on programs whose call chains are known.
# shellcheck disable=SC2153 # unwind.bash sets the patterns

load common
load unwind

setup_file() {
	export FRAMES=$BATS_FILE_TMPDIR/frames
	build_workload "$FRAMES.o" unwind/frames.c -c -fPIE
	gcc -pthread -o "$FRAMES" "$FRAMES.o"
}

setup() {
	need_root
	need_tools gojq taskset
	cd "$BATS_TEST_TMPDIR" || return
	WAYS='kernel deferred'
}

check_signals() {
	profile "$1" signal sigreturn
	below signal "$MAIN" "${FRAME}handler;middle;"
	nearly_all 'in_sigreturn' "${MAIN}in_sigreturn" 100
	whole
	profile "$1" altstack
	below altstack "$MAIN" "($FRAME)+handler;middle;"
	nearly_all ';handler;' "${MAIN}in_altstack;($FRAME)+handler;" 100
}

# Calls from main, from a thread, and through the C library.
check_basics() {
	profile "$1" plain qsort thread
	below plain "$MAIN" 'middle;'
	below thread "$THREAD" 'middle;'
	nearly_all ";compare$END" "${MAIN}in_qsort;.*compare"
	whole
}

# bats test_tags=long,sanitized
@test "bfd, gold and lld; PIE, non-PIE and static" {
	need_tools ld.gold ld.lld
	for flags in 'bfd -pie' 'bfd -no-pie' 'bfd -static' 'bfd -static-pie' 'gold -pie' \
		'gold -static' 'lld -pie' 'lld -no-pie' 'lld -static'; do
		echo "$flags"
		gcc -pthread -fuse-ld="${flags% *}" "${flags#* }" -o frames "$FRAMES.o"
		check_basics ./frames
	done
}

@test "signal frames, also on another stack and during sigreturn" {
	check_signals "$FRAMES"
}

# The C library's trampoline is where BPF hands over.
@test "a walk that user space resumes gives the same frames" {
	WAYS='kernel deferred resumed'
	profile "$FRAMES" signal context qsort
	for way in $WAYS; do
		grep -oE '^.*;(middle;leaf|in_qsort)' "$way.folded" | sort -u >"$way.paths"
	done
	within "$(wc -l <kernel.paths)" 3 3
	diff kernel.paths deferred.paths
	diff kernel.paths resumed.paths
}

@test "the signal trampoline has its own name" {
	gcc -pthread -static -o frames "$FRAMES.o"
	profile ./frames signal
	below signal "$MAIN" '__restore_rt;handler;middle;'
}

@test "the vDSO" {
	profile "$FRAMES" vdso
	nearly_all 'clock_gettime' "${MAIN}in_vdso;"
	whole
}

# bats test_tags=long,sanitized
@test "PLT stubs and the lazy-binding resolver" {
	need_tools ld.gold ld.lld
	for flags in bfd 'bfd -Wl,-z,ibtplt' 'bfd -Wl,--no-ld-generated-unwind-info' gold lld; do
		echo "$flags"
		# shellcheck disable=SC2086
		gcc -pthread -Wl,-z,lazy -fuse-ld=$flags -o frames "$FRAMES.o"
		profile ./frames plt
		nearly_all 'on_step' "${MAIN}in_plt;" 100
		# Interrupted in a stub, and in the loader's search below the resolver.
		nearly_all "in_plt;([^;]*@plt|frames[+]0x[0-9a-f]*);${FRAME}on_step" "$MAIN" 100
		nearly_all "in_plt;$FRAME$FRAME$FRAME${FRAME}on_step" "$MAIN" 100
		whole
	done
}

@test "a realigned stack, vfork, clone, makecontext and exit handlers" {
	profile "$FRAMES" realigned vfork clone context exit
	below realigned "$MAIN" 'realigned;middle;'
	# The shell that starts the program calls vfork too.
	nearly_all "vfork_and_wait;(__)?vfork$END|$CUT.*vfork$END" "${MAIN}in_vfork;vfork_and_wait"
	nearly_all 'pthread_create' "${MAIN}in_clone;"
	below context '^[^;[]+;' 'middle;'
	below exit '^_start;([^;]+;)+' 'middle;'
	whole
}

@test "the loader and constructors, in short processes" {
	MOST_DEFERRED=100 profile sh -c "for i in \$(seq 60); do '$FRAMES'; done"
	whole
}

# bats test_tags=long,sanitized
@test "OpenSSL's assembly" {
	need_tools openssl
	# Without the SHA extensions, SHA-256 too keeps its CFA in memory.
	export OPENSSL_ia32cap=':~0x20000000'
	head -c 30000000 /dev/zero >zeroes
	openssl genrsa -out key 2048
	cat >script <<-'END'
		set -e
		openssl rsa -in key -check -noout
		for hash in sha1 sha256 sha512; do openssl dgst -$hash zeroes; done
		openssl enc -chacha20 -K 00 -iv 00 -in zeroes -out /dev/null 2>&1
	END
	SAMPLING='-F 999' RING_KB=65536 profile sh script
	nearly_all 'SHA1_Update|SHA256_Update|SHA512_Update' '^[^[].*;BIO_read;' 100
	nearly_all 'BN_mod_exp' '^[^[].*;EVP_PKEY_[a-z_]*check;'
	whole
}

@test "CFI in .debug_frame: plain, compressed, and in a separate file" {
	# Only CFI can tell the size of this frame, and the assembler puts it into .debug_frame.
	build_workload plain unwind/assembly.c -g -fno-asynchronous-unwind-tables
	objcopy --compress-debug-sections plain compressed
	objcopy --only-keep-debug --compress-debug-sections plain separate.debug
	objcopy --strip-debug --add-gnu-debuglink=separate.debug plain separate
	objcopy --strip-debug plain without
	for program in plain compressed separate; do
		echo "$program"
		profile "./$program" expression
		below expression "$MAIN" 'expression;'
	done
	profile ./without expression
	nearly_all 'expression;leaf' "${CUT}expression;leaf" 100
}

@test "no .eh_frame_hdr, and no section headers" {
	for flags in -Wl,--no-eh-frame-hdr -pie -static; do
		echo "$flags"
		build_workload program unwind/assembly.c "$flags"
		if [ "$flags" != -Wl,--no-eh-frame-hdr ]; then
			# e_shoff, then e_shnum and e_shstrndx
			dd if=/dev/zero of=program bs=1 seek=40 count=8 conv=notrunc status=none
			dd if=/dev/zero of=program bs=1 seek=60 count=4 conv=notrunc status=none
		fi
		profile ./program expression
		# With no names, the leaf is known by its depth: main, its two callees, and three below.
		# The start of the process, which may be less deep, counts too.
		nearly_all . "$ROOT_FRAME$FRAME$FRAME$FRAME$FRAME$FRAME" 85
		whole
	done
}

@test "code with no CFI at all" {
	build_workload frames unwind/frames.c -fno-asynchronous-unwind-tables
	check_basics ./frames
}

@test "more code without CFI than is analysed, which keeps frame pointers" {
	cat >bulk.s <<-'END'
		.rept 4500
		push %rbp; mov %rsp, %rbp; call *%rdi
		.rept 100; movabs $1, %rax; .endr
		pop %rbp; ret
		.endr
		.cfi_startproc; ret; .cfi_endproc
		.section .note.GNU-stack
	END
	build_workload frames.o unwind/frames.c -c -fno-asynchronous-unwind-tables -fno-omit-frame-pointer
	gcc -pthread -o frames bulk.s frames.o
	WAYS=deferred
	profile ./frames plain
	below plain "$MAIN" 'middle;'
}

@test "a table's cost does not grow with the square of its functions and gaps" {
	# The size of these calls for a look at their code, and so do the gaps between them.
	cat >many.s <<-'END'
		.rept 60000
		.cfi_startproc; .fill 26, 1, 0x90; .cfi_endproc; .fill 39, 1, 0x90
		.endr
		.section .note.GNU-stack
	END
	gcc -pthread -o frames many.s "$FRAMES.o"
	WAYS=deferred
	(ulimit -t 10 && profile ./frames plain)
	below plain "$MAIN" 'middle;'
}

# bats test_tags=long,sanitized
@test "musl, which has no CFI: dynamic and static" {
	need_tools musl-gcc
	for flags in -pie -static; do
		echo "$flags"
		WORKLOAD_CC=musl-gcc build_workload frames unwind/frames.c "$flags"
		check_basics ./frames
		check_signals ./frames
		# Half of the time goes to vfork, whose children are too brief to get tables.
		MOST_DEFERRED=75 profile ./frames clone vfork
		nearly_all 'vfork_and_wait;' "${MAIN}in_vfork;vfork_and_wait;" 100
		whole
	done
}

@test "missing and wrong CFI cut a stack, and never give a false root or skip a caller" {
	build_workload program unwind/assembly.c
	profile ./program no_cfi opaque wrong_zero wrong_data endless
	below no_cfi "$MAIN" 'no_cfi;'
	below endless "$MAIN" 'endless;'
	for kind in opaque wrong_zero wrong_data; do
		nearly_all "$kind;leaf" "$CUT$kind;leaf" 100
	done
}

@test "generated code between native frames" {
	build_workload program unwind/assembly.c
	profile ./program jit
	below jit "$MAIN" '[^;]+;between;[^;]+;'
}

@test "a 32-bit process is counted, with its leaf" {
	gcc -m32 -O1 -static -nostdlib -fno-pie -e start -o i386 "$WORKLOADS/unwind/i386.c"
	./i386 || skip "this kernel runs no 32-bit programs"
	WAYS=kernel
	profile ./i386
	nearly_all ";leaf$END" "${CUT}(start;)?leaf" 100
}

# bats test_tags=long,sanitized
@test "Go: frameless leaves, the system stack, the vDSO and growing stacks" {
	need_tools go
	go build -ldflags='-s -w' -o goroutines "$WORKLOADS/unwind/goroutines.go"
	SAMPLING='-F 1999' RING_KB=131072 profile ./goroutines
	local main='^runtime.goexit;runtime.main;main.main;main.repeat;'
	nearly_all 'main.leaf' "${main}main.inPlain;main.middle;main.leaf"
	# The rest is on the system stack.
	nearly_all 'time.now' "(${main}main.inClock;time.Now|;runtime.gcMarkTermination);time.now"
	nearly_all 'runtime.callers.func1' \
		"${main}main.inCallers;.*runtime.systemstack;runtime.callers.func1"
	# The collector copies stacks too, to shrink them.
	nearly_all 'newstack;runtime.copystack' '^runtime.goexit;.*;runtime.morestack;runtime.newstack'
	whole
	WAYS=kernel
	SAMPLING='-e context-switches -c 1' MOST_DEFERRED=100 profile ./goroutines spawn
	nearly_all 'rawVforkSyscall' '^runtime.goexit;.*main.inSpawn;' 100
}

@test "a deferred goroutine takes only its own stack into the ring" {
	need_tools go
	go build -o goroutines "$WORKLOADS/unwind/goroutines.go"
	# 200 samples of 4 KB fit; at 32 KB, as for other stacks in the heap, they would not.
	WAYS=deferred
	SAMPLING='-F 1999' RING_KB=4096 profile ./goroutines plain
	nearly_all 'main.leaf' '^runtime.goexit;' 100
}

@test "a walk that the ring has no room for is cut, and counted as such" {
	WAYS=deferred
	RING_KB=64 LEAST_DEFERRED=0 profile "$FRAMES" plain
	nearly_all ";leaf$END" "(${CUT}|${MAIN}in_plain;middle;)leaf" 100
	within "$(jq '.truncated_by_cause.ring_full / .truncated' deferred.json)" 0.95 1
}

# bats test_tags=long,sanitized
@test "Go and C frames in turn" {
	need_tools go
	cd "$WORKLOADS/unwind/cgo"
	GO111MODULE=off CGO_CFLAGS='-O2 -fno-optimize-sibling-calls' go build -buildvcs=false \
		-o "$BATS_TEST_TMPDIR/mixed" .
	cd "$BATS_TEST_TMPDIR"
	profile ./mixed
	local into_c='runtime.cgocall;runtime.asmcgocall;([^;]+;)?'
	local outer="^runtime.goexit;runtime.main;main.main;[^;]+;${into_c}c_outer"
	nearly_all ";c_outer$END" "$outer" 100
	nearly_all ";c_leaf$END" "$outer;goMiddle;crosscall2;.*goMiddle;[^;]+;${into_c}c_leaf" 100
}

# bats test_tags=long,sanitized
@test "node: JavaScript and V8's builtins between native frames" {
	need_tools node
	SAMPLING='-F 1999' RING_KB=131072 profile node "$WORKLOADS/unwind/script.js" 0.6
	nearly_all 'JsonParse|JsonStringif' '^_start;.*node::Start.*;uv_run;'
	whole
}

# bats test_tags=long,sanitized
@test "Java: compiled and interpreted frames between native ones" {
	need_tools java javac
	javac -d . "$WORKLOADS/unwind/Mixed.java"
	SAMPLING='-F 1999 --runtimes none' RING_KB=131072 profile java -XX:+PreserveFramePointer Mixed
	nearly_all ";deflate$END" 'JavaCalls::call_helper.*Deflater_deflateBytesBytes;.*deflate'
	whole
}
