# tools/check-includes, on small trees of its own.
load common

# source_file PATH [HEADER...]
source_file() {
	local header
	mkdir -p "${1%/*}"
	for header in "${@:2}"; do
		echo "#include \"$header\""
	done >"$1"
}

# check STATUS
check() {
	run "-$1" "$ROOT/tools/check-includes" "$PWD"
}

# A tree that keeps the rules, with two paths to one header.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	source_file bpf/shared.h vmlinux/kernel.h
	source_file user/base/a.h
	source_file user/base/a.c base/a.h
	source_file user/base/b.h base/a.h
	source_file user/base/c.h base/b.h base/a.h
	source_file user/cli/main.h base/c.h bpf/shared.h
}

@test "a tree that keeps the rules passes in silence" {
	check 0
	[ -z "$output" ]
}

@test "a folder may not include a later one, however the include is spelled" {
	source_file user/io/x.c base/a.h cli/main.h
	check 1
	[ "$output" = 'user/io/x.c:2: io may not use cli' ]
	printf '  #  include"cli/main.h"\r\n' >user/io/x.c
	check 1
	for header in ../cli/main.h user/cli/main.h base/../cli/main.h; do
		source_file user/io/x.c $header
		check 1
		[[ $output = *'from the top of user/' ]]
	done
}

@test "bpf/ may not include user/, and a new folder must be given its place" {
	source_file bpf/x.h base/a.h
	source_file user/novel/x.c
	check 1
	[ "${lines[0]}" = 'bpf/x.h:1: bpf/ may not use user/base/a.h' ]
	[[ ${lines[1]} = 'user/novel/x.c: its folder is not among the layers'* ]]
}

@test "a circle through a source file is shown once, step by step" {
	source_file user/base/a.c base/a.h base/d.h
	source_file user/base/d.h b.h
	check 1
	diff - <(echo "$output") <<-EOF
		user/base/a: these files form a circle
		  user/base/a.c:2 includes base/d.h
		  user/base/d.h:1 includes b.h
		  user/base/b.h:1 includes base/a.h
	EOF
}

@test "circles are found in bpf/ too, and each of two is reported" {
	source_file bpf/x.h bpf/y.h
	source_file bpf/y.h bpf/x.h
	source_file user/base/a.c base/b.h
	check 1
	[ "$(grep circle <<<"$output" | cut -d: -f1 | xargs)" = 'bpf/x user/base/a' ]
}

@test "a CPU's folders are included only by each other and by the seam" {
	source_file bpf/arch/x86_64/step.h
	source_file bpf/arch/native.h bpf/arch/x86_64/step.h
	source_file user/unwind/x86_64/decode.h bpf/arch/x86_64/step.h
	source_file user/unwind/cpus.h unwind/x86_64/decode.h
	source_file user/unwind/walk.c unwind/cpus.h bpf/arch/native.h
	check 0
	source_file bpf/walk.h bpf/arch/x86_64/step.h
	source_file user/unwind/arm64/decode.c unwind/x86_64/decode.h
	source_file user/unwind/walk.c x86_64/decode.h
	check 1
	[ "$(grep 'through the seam' <<<"$output" | cut -d: -f1 | xargs)" = \
		'bpf/walk.h user/unwind/arm64/decode.c user/unwind/walk.c' ]
}
