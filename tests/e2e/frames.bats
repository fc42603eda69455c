#!/usr/bin/env bats
# --frames on a stored profile whose every figure is known.

load common

ALL='[truncated];eval;work 3
[truncated];work 2
start;main;eval;dispatch;<module>;call;eval;work 10
start;main;eval;dispatch;<module>;call;walk;eval;main;call;fault 15
start;main;eval;dispatch;<module>;eval;<module> 15
start;main;eval;dispatch;<module>;work 30
start;main;eval;dispatch;<module>;work;call;deflate 20
start;main;init 5'
SCRIPT='[truncated];work 5
start;<module>;<module> 15
start;<module>;walk;main;call;fault 15
start;<module>;work 40
start;<module>;work;call;deflate 20
start;main;init 5'
NATIVE='[truncated];eval 3
[truncated];work 2
start;main;eval;dispatch 30
start;main;eval;dispatch;call;deflate 20
start;main;eval;dispatch;call;eval 10
start;main;eval;dispatch;call;walk;eval;call;fault 15
start;main;eval;dispatch;eval 15
start;main;init 5'

setup() {
	need_tools node gojq
	cd "$BATS_TEST_TMPDIR" || return
	node "$WORKLOADS/script_profile.js" >s.pb
}

# Sorts stacks, and sums those that are equal.
summed() {
	awk '{ n = $NF; sub(/ [^ ]+$/, ""); sum[$0] += n } END { for (s in sum) print s, sum[s] }' |
		LC_ALL=C sort
}

# folded COMMAND [ARGUMENT...]
folded() {
	"$KTALLY" "$@" --format folded -o - | summed
}

# rows [ARGUMENT...]: "SELF TOTAL NAME BINARY" for each row of the text.
rows() {
	"$KTALLY" report --sample-type samples "$@" |
		awk '$3 == "noise" { noise = 1 }
			$1 ~ /[0-9]%$/ || $2 ~ /^[-+0-9]+$/ {
				if (noise) $1 = $3 = $4 = $6 = ""
				else if (NF > 4) $1 = $3 = ""
				$0 = $0; $1 = $1; print
			}'
}

@test "each view gives its stacks, in report and convert, and files keep all frames" {
	for command in report convert; do
		[ "$(folded $command s.pb)" = "$ALL" ]
		[ "$(folded $command s.pb --frames all)" = "$ALL" ]
		[ "$(folded $command s.pb --frames script)" = "$SCRIPT" ]
		[ "$(folded $command s.pb --frames ' Native')" = "$NATIVE" ]
	done
}

@test "pprof reads each view, with its names in angle brackets and no comment in sight" {
	need_tools go
	for view in ALL SCRIPT NATIVE; do
		"$KTALLY" convert s.pb --frames $view -o out.pb.gz
		[ "$(stacks out.pb.gz -symbolize=local | summed)" = "${!view}" ]
	done
	go tool pprof -top out.pb.gz >top
	grep -q 'Total samples = 1000ms' top
	run -1 grep interpreter top
}

@test "the marks outlast copies, merges, splits, folders and pprof itself" {
	need_tools go
	"$KTALLY" convert s.pb -o once.pb.gz
	"$KTALLY" convert once.pb.gz -o twice.pb
	[ "$(folded report twice.pb --frames script)" = "$SCRIPT" ]
	[ "$(go tool pprof -comments twice.pb | grep -c interpreter)" = 1 ]
	"$KTALLY" convert s.pb --split -o parts
	[ "$(folded report parts --frames script)" = "$SCRIPT" ]
	go tool pprof -symbolize=none -proto -output theirs.pb.gz once.pb.gz
	[ "$(folded report theirs.pb.gz --frames script)" = "$SCRIPT" ]

	node "$WORKLOADS/shop_profile.js" >shop.pb
	"$KTALLY" convert shop.pb s.pb -o both.pb.gz
	[ "$(folded report both.pb.gz --frames script)" = \
		"$({ folded report shop.pb && echo "$SCRIPT"; } | summed)" ]
}

@test "a profile without script frames is the same in every view" {
	node "$WORKLOADS/shop_profile.js" >shop.pb
	for format in text json html folded; do
		"$KTALLY" report shop.pb --format $format -o plain
		for view in script native; do
			"$KTALLY" report shop.pb --format $format --frames $view | cmp - plain
		done
	done
}

@test "text shows the script and says so, and JSON keeps all frames by their plain names" {
	"$KTALLY" convert s.pb -o s.txt
	grep -q -- '--frames all shows them' s.txt
	grep -q '95.0% whole stacks' s.txt
	run -1 grep -w eval s.txt
	rows s.pb | grep -qxF '45 65 work [lang]'
	rows s.pb --frames all | grep -qxF '0 93 eval vm'
	rows s.pb --by binary | grep -qxF '60 95 [lang]'

	query='[.frames, .total, (.functions[] | select(.name == ("eval", "<module>")).total)] | @csv'
	"$KTALLY" report s.pb --sample-type samples --json >all.json
	[ "$(jq -r "$query" all.json)" = '"all",100,90,93' ]
	"$KTALLY" report s.pb --sample-type samples --json --frames script >script.json
	[ "$(jq -r "$query" script.json)" = '"script",100,90' ]
}

@test "script functions of one name are told apart by their files, which stay text" {
	rows s.pb >table
	grep -qxF '0 90 <module> (app.x) [lang]' table
	grep -qxF '8 8 <module> (shop/models.x) [lang]' table
	grep -qxF '6 6 <module> (blog/models.x) [lang]' table
	grep -qxF '0 15 main (app.x) [lang]' table
	grep -qxF '0 5 main vm' table
	grep -qF '<module> (script><img src=x' table
	run -1 grep $'\e' table

	"$KTALLY" report s.pb --function '<module> (shop/models.x)' | grep -qF '80.00ms  <module> (app.x)'
	"$KTALLY" report s.pb --focus '<module> (blog/models.x)' | grep -qF 'keep 60.00ms'
	"$KTALLY" report s.pb --focus '^<module>$' | grep -qF 'keep 900.00ms'
	"$KTALLY" report s.pb --focus models | grep -qF 'keep 0 '
	run -1 "$KTALLY" report s.pb --function '<module>'
	[[ $output = *'4 functions match'*'<module> (blog/models.x)'* ]]
}

@test "filters see all frames, and --hide comes after the view" {
	[ "$(folded report s.pb --frames native --focus '^work$' | count .)" = 65 ]
	[ "$(folded report s.pb --frames script --ignore '^eval$')" = \
		$'[truncated];work 2\nstart;main;init 5' ]
	folded report s.pb --frames script --hide '^work$' | grep -qxF 'start;<module> 40'
	folded report s.pb --frames script --hide '[lang]|zip' | grep -qxF 'start;call 20'
	run -1 "$KTALLY" report s.pb --function dispatch
	[[ $output = *'add --frames all' ]]
	"$KTALLY" report s.pb --function dispatch --frames all
}

@test "a comparison applies the view to both sides, and matches scripts that have moved" {
	node "$WORKLOADS/script_profile.js" /releases/2 >moved.pb
	"$KTALLY" report moved.pb --diff s.pb --frames script --format folded | LC_ALL=C sort >change
	[ "$(<change)" = "$(sed -E 's/ [0-9]+$/&&/' <<<"$SCRIPT")" ]
	rows moved.pb --diff s.pb >table
	grep -qxF '0 0 14 14 <module> (models.x) [lang]' table
	grep -qxF '0 0 0 0 <module> (app.x) [lang]' table
	node "$WORKLOADS/script_profile.js" /srv faster.x >renamed.pb
	rows renamed.pb --diff s.pb | grep -qxF '0 0 45 45 work [lang]'
}

@test "folded stacks say that they cannot be narrowed" {
	echo "$ALL" >s.folded
	for command in report convert; do
		run -0 --separate-stderr folded $command s.folded --frames script
		[ "$output" = "$ALL" ]
		# shellcheck disable=SC2154 # run sets it
		[[ $stderr = *'warning: s.folded holds folded stacks'*'--frames'* ]]
	done
	run -0 --separate-stderr "$KTALLY" report s.folded
	[ -z "$stderr" ]
}

@test "an unknown view is a usage error" {
	for command in record trace report convert; do
		run -2 "$KTALLY" $command --frames python
		[[ $output = *"--frames is all, script or native, not 'python'"* ]]
	done
}
