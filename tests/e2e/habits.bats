#!/usr/bin/env bats
# What all commands share: options, help, completion, and hints that work when they are pasted.

load common
load report

setup() {
	PATH=$(dirname "$KTALLY"):$PATH
	cd "$BATS_TEST_TMPDIR" || return
	printf 'main;parse 3\nmain;print 1\n' >in.folded
}

commands() {
	"$KTALLY" help | awk '/^  [a-z]+ / { print $1 }'
}

# completions WORD...: what Tab offers for the last word. Bash makes words of = and : too.
completions() {
	# shellcheck source=/dev/null
	. "$ROOT/tools/packaging/completion.bash"
	COMP_WORDS=(ktally "$@") COMP_CWORD=$#
	_ktally "$KTALLY" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	echo "${COMPREPLY[*]}"
}

# hint PERL_REGEX COMMAND...: the part of the command's messages that matches.
hint() {
	{ "${@:2}" 2>&1 || :; } | grep -oP -- "$1"
}

@test "an unknown option is not taken for a longer one" {
	for line in 'record --time' 'record --runt=none' 'record --alloc' 'trace --fram=all' 'doctor --pi=1' \
		'convert --time=1' 'convert --coun=1' 'report --time=1' 'report --diff-time=1' 'report --rat' \
		'report --fail=5' 'report --=' 'report --s=1'; do
		# shellcheck disable=SC2086 # two words
		run -2 "$KTALLY" $line --help
		[[ $output = *'unknown option --'* ]]
	done
	refused 2 'did you mean --from?' --time 1,2
	refused 2 'the nearest are --focus, ' --fokus x
	refused 2 '--json takes no value' --json=1
	refused 2 '--sort needs a value' in.folded --sor
	refused 2 '-n needs a value' in.folded -n
	refused 2 'unknown option -Z' --json -Zn 1
}

@test "the first release's abbreviations keep their meaning beside newer options" {
	for line in 'record --a' 'record --c=/' 'record --d=1' 'record --fr=9' 'record --r=64' 'record --u=fp' \
		'record --timel' 'trace --fr=9' 'trace --u=fp' 'convert --b=/a=00' 'report --diff-u=1h' \
		'report --i=x' 'report --timest=1' 'report --normalis' 'agent --ch' 'doctor --j'; do
		# shellcheck disable=SC2086 # two words
		"$KTALLY" $line --he | grep -q '^Usage'
	done
	"$KTALLY" report --so total in.folded --i print --norm --diff in.folded --j -- |
		jq -c '[.filtered_total, .normalized]' | is '[3,true]'
	"$KTALLY" report in.folded --foc --time --form folded | wc -l | is 0
}

# bats test_tags=long
@test "help shows the help of each command" {
	for command in $(commands); do
		"$KTALLY" help "$command" | diff - <("$KTALLY" "$command" --help)
	done
	"$KTALLY" help help | diff - <("$KTALLY" --help)
	run -2 "$KTALLY" help nothing
}

@test "the events and labels that help lists are accepted" {
	events=$("$KTALLY" help events | awk '/^  / { print $1 }')
	[[ $events = off-cpu*page-faults*node-prefetch-misses ]]
	xargs -n 8 <<<"$events" | tr ' ' , | while read -r some; do
		"$KTALLY" agent --check --set "events=$some" >/dev/null
	done
	"$KTALLY" convert in.folded -o out.pb --labels "$("$KTALLY" help labels | grep '^  ' | xargs)"
}

# bats test_tags=long
@test "completion knows events, labels, groups and the agent's keys" {
	completions help rep | is report
	completions record -e off | is off-cpu
	completions record --event = cpu-clock,al | is 'cpu-clock,alloc cpu-clock,alignment-faults'
	completions record --labels pid,ti | is 'pid,tid pid,timestamp_ns'
	completions record --runtimes python,ru | is python,ruby
	completions top --desc | is --descendants
	completions record -u roo | is root
	completions record --call-graph dw | is dwarf
	completions top -t $$ | grep -w $$
	completions record --name "$(cat /proc/$$/comm)" | grep .
	completions report --by pr | is process
	completions report --by = thread | is 'thread thread_type thread_comm'
	completions report --label sta | is state=
	completions report --sort = | is 'self total'
	completions agent --set push_u | is push_url=
	completions agent --set labe | grep -E '(^| )label\.( |$)'
	completions agent --set events = page | is page-faults
	completions agent --set = sample_labels = pid,com | is pid,comm
	completions report --diff '' | is ''
}

# bats test_tags=long
@test "completion knows tracepoints" {
	need_root
	completions record -e sched : sched_swi | is sched_switch
	completions trace -e sched : sched_switch,sched : sched_waki | is sched_waking
}

@test "the command that unpacks an input works when pasted, whatever the file's name" {
	need_tools xz zstd iconv
	for name in plain "it's a \$file; (1)" -dash; do
		for pack in xz zstd; do
			$pack <in.folded >"./$name"
			bash -c "$(hint "as in '\K.*(?='$)" ktally report -- "$name")" | grep -q parse
		done
		iconv -t UTF-16 <in.folded >"./$name"
		bash -c "$(hint "convert it with '\K.*(?='$)" ktally report -- "$name")"
		query .total out.txt | is 4
	done
}

@test "the names that --function offers work when pasted" {
	printf '%s 1\n' "main;run<'a>(int, char const*) const" "main;run(Tree<$(printf 'Node, %.0s' {1..30})>)" >names
	bash -c "printf '%s\n' $(hint 'name one: \K.*' ktally report names --function run)" | sed 's/,$//' >offered
	wc -l <offered | is 2
	while IFS= read -r name; do
		query '.functions[0].total' names --function "$name" | is 1
	done <offered
}

# bats test_tags=long
@test "the options that messages suggest cure what they are suggested for" {
	need_root
	ktally record -q -e off-cpu -- sleep 0.05
	bash -c "ktally report $(hint 'add \K--hide.*' ktally report)" >cured
	run -1 grep __schedule cured
	hint 'change the option to --hide' ktally report --hide nothing
	bash -c "ktally record $(hint 'record with \K--.*' ktally report --by thread) -e off-cpu -- sleep 0.05"
	ktally report --by thread
	bash -c "ktally record $(hint 'record with \K--.*' ktally report --to 1s) -e off-cpu -- sleep 0.05"
	ktally report --to 1s
	for line in 'record --nothing' 'record -e nothing -- true' 'trace -e nothing -- true' 'agent --set no_such_key_at_all=1'; do
		# shellcheck disable=SC2086 # several words
		hint "'\Kktally [^']*" ktally $line >hints
		bash -e hints >/dev/null
	done
}
