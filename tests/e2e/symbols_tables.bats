#!/usr/bin/env bats
# Names that symbol tables give only in part: assembly, PLT stubs and long mangled names.

load common
load addresses

setup() {
	need_tools python3
	cd "$BATS_TEST_TMPDIR" || return
}

@test "a symbol with no size names its own code and no other" {
	need_tools ld.gold ld.lld mold
	for linker in bfd gold lld mold; do
		gcc -fuse-ld=$linker -Wl,--build-id -o marked "$WORKLOADS/names_sizeless.S"
		objcopy -w --strip-symbol='is_*' --strip-symbol='gone_*' marked program
		nm -n marked | grep -E ' (is|gone)_' >marks
		[ "$(wc -l <marks)" = 22 ]
		sed -E 's/.* is_(.*)_[0-9]$/\1/; s/.* gone_.*//' marks >expected
		cut -d ' ' -f 1 marks | name_addresses program | awk -F '\t' '{ print $2 }' | diff expected -
	done
}

# check_stubs FLAG...: the stubs that main calls, as objdump finds them, are named in every byte.
check_stubs() {
	local stub
	echo "$*"
	build_workload program names_stubs.c -fno-builtin -Wl,--build-id "$@"
	objdump -d --disassemble=main program | awk '/\tcall/ { print $(NF - 1) }' |
		while read -r stub; do
			printf '%x\n' $((16#$stub)) $((16#$stub + 7))
		done | name_addresses program | cut -f 2 | uniq -c | xargs >found
	echo '2 strlen@plt 2 memcmp@plt 2 strchr@plt' | diff - found
}

@test "PLT stubs of every linker, in dynamic and static programs" {
	need_tools ld.gold ld.lld mold
	for linker in bfd gold lld mold; do
		check_stubs -fuse-ld=$linker
		check_stubs -fuse-ld=$linker -static
	done
	check_stubs -static-pie
	check_stubs -fcf-protection -Wl,-z,ibtplt
	check_stubs -fuse-ld=mold -Wl,-z,now
}

@test "PLT stubs with retpolines, and the part that they share" {
	need_tools ld.lld
	for flag in -Wl,-z,lazy -static -Wl,-z,now; do
		check_stubs -fuse-ld=lld -Wl,-z,retpolineplt "$flag"
		objdump -d -j .plt program | awk '/%r11,\(%rsp\)/ { print $1 }' | tr -d : |
			name_addresses program | functions_in | diff - <(echo retpoline@plt)
	done
}

@test "a very long C++ name reads as c++filt has it, up to the limit of a name" {
	need_tools g++
	for columns in 120 600; do
		WORKLOAD_CC=g++ build_workload program names_long.cc -O0 -DCOLUMNS=$columns
		nm program | grep -o '_Z4scan.*' >mangled
		(($(wc -c <mangled) > columns * 9))
		c++filt --no-recurse-limit <mangled | cut -c 1-4095 >expected
		grep -q '^void scan<column<0>, column<1>, ' expected
		address_of program '^_Z4scan' | name_addresses program | functions_in | diff expected -
	done
}

@test "Rust's names outside ASCII are demangled in both schemes" {
	need_tools rustc
	cat >lager.rs <<-'EOF'
		pub struct Größe<T>(T);
		impl<T> Drop for Größe<T> { #[inline(never)] fn drop(&mut self) { 计算() } }
		#[inline(never)] pub fn 计算() { std::hint::black_box(1); }
		fn main() { let _kept = Größe(1u8); }
	EOF
	for scheme in legacy v0; do
		RUSTC_BOOTSTRAP=1 rustc -Z unstable-options -C symbol-mangling-version=$scheme \
			-C prefer-dynamic -o program lager.rs
		address_of program lager | name_addresses program | functions_in | tee found
		grep -Fx 'lager::计算' found
		grep -Ex '<lager::Größe<(T|u8)> as core::ops::drop::Drop>::drop' found
	done
}
