#!/usr/bin/env bats
# Script frames of a real interpreter, in every output of record, trace and the agent.

load common
load agent

SHOP=(/usr/bin/python3 "$WORKLOADS/orders.py")
# A whole stack. The interpreter calls the lambda from C, so this matches only in the script's view.
SCRIPT='^_.*<module>;main;handle_order;.*;?Catalogue.find;Catalogue.find.<locals>.<lambda>;edit_distance'

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
}

setup() {
	agent_setup
	need_tools go /usr/bin/python3
}

teardown() {
	agent_teardown
}

# folded INPUT [OPTION...]
folded() {
	"$KTALLY" convert "$@" --format folded -o - | sort
}

# The same without the offsets of frames that have no name, which depend on the format.
shapes() {
	folded "$@" | sed -E 's/\+0x[0-9a-f]+//g' |
		awk '{ n = $NF; sub(/ [^ ]+$/, ""); sum[$0] += n } END { for (s in sum) print s, sum[s] }' |
		sort
}

has_views() {
	[ "$(folded "$1" | count "$SCRIPT")" = 0 ]
	[ "$(folded "$1" --frames script | count "$SCRIPT")" -gt 0 ]
	[ "$(folded "$1" --frames native | count edit_distance)" = 0 ]
	[ "$(folded "$1" --frames native | count .)" = "$(folded "$1" | count .)" ]
}

@test "one recording gives the same stacks in every format, and perf.data the native ones" {
	need_tools perf
	"$KTALLY" record -F 999 -o o.pb.gz -o o.folded -o o.txt -o o.pftrace -o o.data \
		-- "${SHOP[@]}" 0.7 2>summary
	cat summary
	grep -A1 'self   total' summary | grep -q ' edit_distance$'
	grep -A5 'script function' summary | grep -q ' Archive.pack$'
	grep -A1 'self%' o.txt | grep -qE ' edit_distance +\[python\]$'
	grep -qF '<module> (orders.py)' o.txt
	[ "$(count '_PyEval_EvalFrameDefault;Catalogue.find.<locals>' <o.folded)" -gt 0 ]
	[ "$(stacks o.pb.gz -symbolize=local | count ';<module>;main;.*\.<locals>\.<lambda>')" = \
		"$(count ';<module>;main;.*\.<locals>\.<lambda>' <o.folded)" ]
	has_views o.pb.gz
	for view in all script native; do
		diff <(shapes o.pftrace --frames $view) <(shapes o.pb.gz --frames $view)
	done

	[ "$(grep -c 'perf.data has no place for script frames' summary)" = 1 ]
	perf script -i o.data --show-mmap-events -F ip,dso >by-perf
	run -1 grep -E '\[python\]|\<6[0-9a-f]{15}\>' by-perf
	perf report -i o.data --stdio --no-children -g none | grep -m1 '^ .*%' | grep -q _PyEval_Eval
	# Addresses too, which shows that no leaf is a byte off.
	leaves() {
		go tool pprof -symbolize=none -addresses -top -nodefraction=0 -sample_index=0 "$1" |
			awk '$1 > 0 && /_PyEval_EvalFrameDefault/ { print $1, $6 }' | sort
	}
	"$KTALLY" convert o.data -o data.pb.gz
	"$KTALLY" convert o.pb.gz --frames native -o native.pb.gz
	[ -n "$(leaves data.pb.gz)" ]
	diff <(leaves data.pb.gz) <(leaves native.pb.gz)
}

@test "record and trace apply --frames to every output" {
	"$KTALLY" record -q -F 999 --frames script -o s.pb.gz -o s.pftrace -- "${SHOP[@]}" 0.3
	"$KTALLY" trace -q -e sched:sched_switch -F 999 --frames script -o t.pftrace -- "${SHOP[@]}" 0.3
	for file in s.pb.gz s.pftrace t.pftrace; do
		[ "$(folded $file | count "$SCRIPT")" -gt 0 ]
	done
	"$KTALLY" record -F 999 --frames native -o n.folded -o n.txt -o n.data -- "${SHOP[@]}" 0.3 2>summary
	grep -q _PyEval_EvalFrameDefault summary
	run -1 grep -E 'edit_distance|no place for' summary n.folded n.txt
}

@test "--no-symbolize still names script frames, since nothing can name them later" {
	"$KTALLY" record -q -F 999 --no-symbolize -o o.pb.gz -o o.pftrace -- "${SHOP[@]}" 0.3
	for file in o.pb.gz o.pftrace; do
		[ "$(folded $file --no-symbolize | count _PyEval)" = 0 ]
		has_views $file
	done
}

@test "a perfprofd summary gets the native stacks, with a warning" {
	run -0 "$KTALLY" record -q -F 999 --format perfprofd -o o.summary -- "${SHOP[@]}" 0.3
	[[ $output = *'a perfprofd summary has no place for script frames'* ]]
	run -1 grep -aF '[python]' o.summary
	within "$(folded o.summary | share ';_PyEval_EvalFrameDefault$')" 5 80
}

@test "the agent's spool, pulls and pushes keep the views, and its perf.data warns once" {
	need_tools curl gojq
	background "${SHOP[@]}" 60
	TARGET=$!
	eventually test "/proc/$TARGET/exe" -ef /usr/bin/python3
	start_agent perf_data=1
	eventually spooled edit_distance
	curl -fsS -o pulled.pb.gz "$URL/debug/pprof/profile?seconds=1"
	next_round
	stop_agent
	has_views spool
	has_views pulled.pb.gz
	[ "$(grep -c 'perf.data has no place for script frames' log)" = 1 ]

	kill "$TARGET"
	sent=$(folded spool --frames script | count "$SCRIPT")
	start_receiver
	start_load
	start_agent "push_url=http://127.0.0.1:$PORT/"
	all_arrived() {
		[ "$(folded receiver --frames script 2>/dev/null | count "$SCRIPT")" = "$sent" ]
	}
	eventually all_arrived
}
