#!/usr/bin/env bats
# Names from DWARF: the scopes of C++, folded functions, and DWARF that lies in other files.

load common
load addresses

setup() {
	need_tools python3 g++ clang++
	cd "$BATS_TEST_TMPDIR" || return
}

# scopes COMPILER OUTPUT FLAG...
scopes() {
	"$1" -std=c++17 -O1 -Wl,--build-id -o "$2" "$WORKLOADS/names_scopes.cc" "${@:3}"
}

# name_all BINARY [OPTION...]: every address of the workload's own functions.
name_all() {
	bytes_of "$1" '^(main|_Z)' | name_addresses "$@"
}

@test "an inlined C++ function reads as its symbol would" {
	for compiler in g++ clang++; do
		scopes $compiler apart -O0 -DAPART
		nm apart | awk '$2 ~ /[tTW]/ && $3 ~ /^(main$|_Z)/ { print $3 }' | c++filt | sort -u >expected
		[ "$(wc -l <expected)" = 26 ]
		for flags in -gdwarf-4 -gdwarf-5 '-g -flto' '-gdwarf-4 -fdebug-types-section'; do
			echo "$compiler $flags"
			# shellcheck disable=SC2086
			scopes $compiler program $flags
			name_all program | functions_in | sed 's/ \[clone .*//' | sort -u | diff expected -
		done
	done
}

@test "DWARF with lines but no types gives bare names, and makes up no parameters" {
	scopes g++ program -g1
	name_all program | functions_in >found
	grep -x overloaded found
	run -1 grep -F 'overloaded(' found
}

@test "inlined calls and lines are those that llvm-symbolizer finds" {
	need_tools llvm-symbolizer
	for compiler in g++ clang++; do
		for flags in -gdwarf-4 '-gdwarf-5 -gdwarf64'; do
			# shellcheck disable=SC2086
			scopes $compiler program $flags -O2
			bytes_of program '^(main|_Z)' | sed 's/^/0x/' | llvm-symbolizer -f=none -e program |
				awk -v RS= '{ for (i = NF; i; i--) { gsub(/.*\/|:[0-9]+$/, "", $i); print $i } }' >expected
			(($(wc -l <expected) > 400))
			name_all program | awk -F '\t' '{ for (i = 3; i <= NF; i += 2) print $i }' | diff expected -
		done
	done
}

# check_folded: at each address of ./program, all functions and lines are those of one fruit.
check_folded() {
	[ "$(address_of program '^(_ZL?[0-9])?(apples|pears)' | sort | uniq -c | awk '{ print $1 }')" = 2 ]
	bytes_of program 'apples|pears' | name_addresses program >named
	grep -q 'count_\(apples\|pears\)' named
	awk -F '\t' 'NR == FNR { source["names_folded.c:" FNR] = $0; next }
		{ fruit = $2 ~ /apples/ ? "apples" : "pears" }
		{ for (i = 2; i <= NF; i += 2) {
			if ($i !~ fruit || ($(i + 1) in source && source[$(i + 1)] !~ fruit)) { print; wrong = 1 }
			lines += $(i + 1) in source; frames++ } }
		END { print lines, "of", frames; exit wrong || lines < frames * 0.8 }' \
		"$WORKLOADS/names_folded.c" named
}

@test "folded functions are never mixed, in one unit or two, with any linker" {
	need_tools ld.gold ld.lld mold
	for compiler in 'gcc -gdwarf-5' 'clang -gdwarf-4' 'g++ -gdwarf-4 -x c++' 'clang++ -gdwarf-5 -x c++'; do
		for part in 0 1 2; do
			# The last unwind entry of a unit is padded, which would keep the two apart.
			$compiler -O1 -ffunction-sections -fno-exceptions -fno-asynchronous-unwind-tables \
				-DPART=$part -c -o $part.o "$WORKLOADS/names_folded.c"
		done
		for linker in gold lld mold; do
			for objects in 0.o '1.o 2.o'; do
				echo "$compiler, $linker, $objects"
				# shellcheck disable=SC2086
				gcc -fuse-ld=$linker -Wl,--icf=all,--build-id -o program $objects
				check_folded
			done
		done
	done
}

@test "nor are those that gcc folds itself" {
	for flags in '-x c' '-x c++' '-x c -flto' '-x c -gsplit-dwarf' '-x c -g1'; do
		# shellcheck disable=SC2086
		gcc -O2 -g -DLINKAGE=static $flags -o program "$WORKLOADS/names_folded.c"
		check_folded
	done
}

@test "folded lambdas keep the lines of the one that is named" {
	need_tools ld.lld
	cat >lambdas.cc <<-'EOF'
		volatile int sink;
		int main() {
		[]() __attribute__((noinline)) { sink *= 3; }();
		[]() __attribute__((noinline)) { sink *= 3; }(); }
	EOF
	g++ -O1 -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all,--build-id -o program lambdas.cc
	[ "$(address_of program '^_ZZ4main' | sort -u | wc -l)" = 1 ]
	bytes_of program '^_ZZ4main' | name_addresses program | cut -f 2- | sort -u | tee found
	[[ $(<found) =~ ^main::.lambda...(1.*cc:3|2.*cc:4)$ && $(wc -l <found) = 1 ]]
}

@test "an alias that is no folded function keeps the public name" {
	cat >alias.c <<-'EOF'
		int implementation(int x) { return 3 * x; }
		int api(int) __attribute__((alias("implementation")));
		static int helper_implementation(int x) { return 5 * x; }
		static int helper(int) __attribute__((alias("helper_implementation")));
		int unused(void) { return 7; }
		int main(int count, char **words) { return api(count) + helper(count); }
	EOF
	gcc -O0 -g -ffunction-sections -Wl,--gc-sections -o program alias.c
	address_of program '^(api|helper)$' | name_addresses program | cut -f 2,3 | xargs >found
	echo 'api alias.c:1 helper alias.c:3' | diff - found
}

# two_units COMPILER FLAG...: ./program, whose second unit has the inlined calls.
two_units() {
	"$@" -O2 -c -DPART=1 -o first.o -x c++ "$WORKLOADS/names_folded.c"
	"$@" -O2 -c -std=c++17 -o second.o "$WORKLOADS/names_scopes.cc"
	g++ -o program first.o second.o
}

@test "a unit is found whether or not .debug_aranges lists it, and if that is damaged" {
	two_units g++ -g
	name_all program >expected
	grep -q 'Ship::run()' expected
	objcopy --dump-section .debug_aranges=whole program
	# Nothing, the first unit alone, and all but the end of the second.
	for size in 0 $(($(od -An -tu4 -N4 whole) + 4)) -24; do
		head -c "$size" whole >part
		objcopy --update-section .debug_aranges=part program changed
		name_all changed | diff expected -
	done
}

@test "split DWARF gives what whole DWARF does, from .dwo files and from a package" {
	need_tools dwp llvm-dwp
	for build in 'g++ 4 dwp' 'g++ 5 llvm-dwp' 'clang++ 4 llvm-dwp' 'clang++ 5 llvm-dwp'; do
		read -r compiler version packer <<<"$build"
		echo "$build"
		two_units "$compiler" "-gdwarf-$version"
		name_all program >expected
		grep -q 'Ship::run()' expected
		two_units "$compiler" "-gdwarf-$version" -gsplit-dwarf
		name_all program | diff expected -
		"$packer" -e program -o program.dwp
		rm first.dwo second.dwo
		name_all program | diff expected -
		rm program.dwp
	done
}

@test "a .dwo file is found beside a moved binary and under --symfs, and a wrong one is not used" {
	mkdir build moved tree
	(cd build && two_units g++ -g -gsplit-dwarf)
	name_all build/program >expected
	mv build/{program,*.dwo} moved
	name_all moved/program | diff expected -
	mv moved/*.dwo tree
	name_all moved/program --symfs tree | diff expected -

	# The same code, whose inlined functions have other names.
	(cd build && two_units g++ -g -gsplit-dwarf -DShip=Impostor && llvm-dwp -e program -o ../moved/program.dwp)
	mkfifo moved/second.dwo
	name_all moved/program >named
	grep -q $'\tmain\tnames_scopes.cc:[1-9]' named
	run -1 grep -E 'Impostor|Ship' named
}

@test "a damaged .dwo file or package costs only the inlined calls" {
	need_tools llvm-dwp
	two_units clang++ -gdwarf-5 -gsplit-dwarf
	llvm-dwp -e program -o whole.dwp
	mv second.dwo whole.dwo
	for section in info.dwo abbrev.dwo str_offsets.dwo str.dwo cu_index; do
		head -c 64 /dev/zero | tr '\0' '\377' >junk
		cp whole.dwo second.dwo
		[ $section = cu_index ] || objcopy --update-section ".debug_$section=junk" second.dwo
		objcopy --update-section ".debug_$section=junk" whole.dwp program.dwp
		bytes_of program '^main$' | name_addresses program | cut -f 2 | sort -u | diff - <(echo main)
	done
}

@test "DWARF that dwz has moved to a supplementary file, which is checked" {
	need_tools dwz
	for compiler in 'g++ -gdwarf-5' 'g++ -gdwarf-4 -flto'; do
		# shellcheck disable=SC2086
		two_units $compiler
		name_all program >expected
		cp program other
		dwz -5 -m common.debug program other
		readelf -SW program | grep -F .debug_sup
		name_all program | diff expected -
	done
	mv program kept
	two_units g++ -gdwarf-4 -flto -DShip=Boat
	cp program other
	dwz -5 -m common.debug program other
	name_all kept | functions_in >found
	grep -x main found
	run -1 grep -E 'Boat|Ship' found
}

@test "a file of dwz that holds only strings" {
	need_tools dwz
	cat >one.c <<-'EOF'
		static inline __attribute__((always_inline)) void shared_name(void) { __asm__("nop"); }
		int main(void) { shared_name(); return 0; }
	EOF
	echo 'void shared_name(void) {} int main(void) { return 0; }' >two.c
	for form in -q -5; do
		gcc -O1 -g -o one one.c
		gcc -O1 -g -o two two.c
		dwz $form -m common.debug one two
		readelf -SW common.debug >sections
		run -1 grep -F .debug_info sections
		bytes_of one '^main$' | name_addresses one | functions_in | grep -x shared_name
	done
}
