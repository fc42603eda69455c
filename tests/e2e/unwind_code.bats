#!/usr/bin/env bats
# shellcheck disable=SC2034
# Whole stacks through code that has no CFI: fibers, PLTs, retpolines and real assembly.

load common
load unwind

setup() {
	need_root
	need_tools gojq taskset
	cd "$BATS_TEST_TMPDIR" || return
	WAYS='kernel deferred'
	RING_KB=65536
}

# If a fiber's stack happens to be mapped just below the thread's control block, ktally takes that for
# its top and copies up to 256 KB. The ring must hold that much for each sample of the deferred way.
allow_for_large_copies() {
	SAMPLING='-F 2999' RING_KB=262144
}

build_fibers() {
	need_tools g++
	WORKLOAD_CC=g++ build_workload "$BATS_FILE_TMPDIR/fibers.o" unwind/fibers.cc -c
}

@test "Boost.Context: fibers, continuations and coroutines are whole" {
	[ -e "$BATS_FILE_TMPDIR/fibers.o" ] || build_fibers
	allow_for_large_copies
	g++ -o dynamic "$BATS_FILE_TMPDIR/fibers.o" -lboost_context
	g++ -o static "$BATS_FILE_TMPDIR/fibers.o" -lboost_context -static
	for program in dynamic static; do
		echo "$program"
		profile "./$program" fiber continuation coroutine on_top
		for kind in fiber continuation coroutine on_top; do
			below "$kind" "^make_fcontext;($FRAME)+" ''
		done
	done
}

@test "Boost.Context: so are the switches between fibers, in a stripped static program" {
	[ -e "$BATS_FILE_TMPDIR/fibers.o" ] || build_fibers
	allow_for_large_copies
	g++ -s -static -o fibers "$BATS_FILE_TMPDIR/fibers.o" -lboost_context
	profile ./fibers switching fiber
	whole 100
}

# The workload single-steps a call through the PLT, and spends time at each instruction.
check_stubs() {
	profile ./frames plt
	nearly_all on_step "${MAIN}in_plt;" 100
	nearly_all "in_plt;$FRAME${FRAME}on_step" "$MAIN" 100
}

@test "mold's PLT" {
	need_tools mold
	for flags in -Wl,-z,lazy -Wl,-z,now; do
		echo "$flags"
		build_workload frames unwind/frames.c -fuse-ld=mold "$flags"
		check_stubs
	done
}

@test "lld's PLT with retpolines" {
	need_tools ld.lld
	build_workload frames unwind/frames.c -fuse-ld=lld -Wl,-z,retpolineplt,-z,now
	check_stubs
	build_workload frames unwind/frames.c -fuse-ld=lld -Wl,-z,retpolineplt,-z,lazy
	LD_BIND_NOW=1 check_stubs
	# On the way to the resolver, the thunk's two instructions are cut.
	profile ./frames plt
	nearly_all on_step "${MAIN}in_plt;|$CUT$FRAME${FRAME}on_step" 100
	nearly_all on_step "${MAIN}in_plt;" 80
}

@test "the PLT of static programs, and the thunks of gcc and clang" {
	need_tools mold ld.lld clang
	for flags in 'gcc -static' 'gcc -static -fuse-ld=mold' 'gcc -static -fuse-ld=lld' \
		'gcc -static -fuse-ld=lld -Wl,-z,retpolineplt' \
		'gcc -fcf-protection=none -mindirect-branch=thunk -mfunction-return=thunk' \
		'gcc -fcf-protection=none -mindirect-branch=thunk -mfunction-return=thunk -fno-asynchronous-unwind-tables' \
		'clang -mretpoline'; do
		echo "$flags"
		# shellcheck disable=SC2086
		WORKLOAD_CC=${flags%% *} build_workload stubs unwind/stubs.c ${flags#* }
		profile ./stubs
		nearly_all ';caller|;callee' "${MAIN}caller$END" 100
		whole 100
	done
}

@test "OpenBLAS, whose kernels realign the stack" {
	build_workload dgemm unwind/dgemm.c -DSECONDS=0.1 -DSIDE=300 -l:libopenblas.so.0
	grep -qw avx2 /proc/cpuinfo && export OPENBLAS_CORETYPE=Haswell
	OPENBLAS_NUM_THREADS=1 MOST_DEFERRED=100 profile ./dgemm
	nearly_all dgemm_kernel "${MAIN}dgemm_;" 100
}
