# Pushing many services, from windows whose every figure is known. A breach of the API or of a limit
# fails the test in teardown.
# jobs: 4
# shellcheck disable=SC2016 # jq has variables too
load common
load agent

setup() {
	agent_setup
	need_tools curl gojq /usr/bin/python3
}

teardown() {
	agent_teardown
}

push() {
	start_idle_agent "push_url=http://127.0.0.1:$PORT"
}

# stored SERVICE: the windows of which the receiver has stored this service, once for each time.
stored() {
	requests "accepted | map(select(.labels.service_name == \"$1\").sequence) | sort | join(\" \")"
}

# all_stored_once SERIES
all_stored_once() {
	[ "$(requests 'accepted | map([.sequence, .labels.service_name]) | [length, (unique | length)] | join(" ")')" = "$1 $1" ]
}

# bats test_tags=long
@test "500 services take a few requests, some of them at once" {
	write_windows 2 500
	rules '{"together": 4}'
	start_receiver
	push
	eventually metric_is 'ktally_push_profiles_total{result="delivered"}' 2
	all_stored_once 1000
	metric_is ktally_push_samples_total 2004
	metric_is 'ktally_push_requests_total{result="accepted"}' 8
	seen 'map(.under_way) | max == 4'
	[ "$(ls -A spool)" = $'.ktally-agent\nperfprofd_produced.txt' ]
}

@test "a frame without a name gets a stand-in, and a deep stack keeps its root and its leaf" {
	need_tools go
	write_windows 1 1
	start_receiver
	push
	eventually spool_is_empty
	stacks receiver/1.pb.gz >folded
	grep -Fx 'main;[stripped] 1' folded
	grep -Ex 'main(;recurse){498};\[frames left out\](;recurse){499};leaf 1' folded
}

@test "a service over its limit neither delays nor doubles the others, also across a restart" {
	write_windows 3 12
	rules '{"limited": ["s3"]}'
	start_receiver
	push
	eventually metric_is ktally_push_held_profiles 2
	all_stored_once 33
	logged 'refused some of profile 1: HTTP 429 limit reached'
	logged 'the profiles of s3 are held back'
	metric_is ktally_push_unconfirmed_samples_total 26
	metric_is ktally_push_backlog_profiles 0
	stop_agent

	launch_agent
	eventually logged 'the profiles of s3 are held back'
	rules '{}'
	eventually metric_is 'ktally_push_profiles_total{result="delivered"}' 2
	all_stored_once 35
	[ "$(stored s3)" = '2 3' ]
	# Nothing said which of its series were stored.
	ls spool/ktally-0000000001-*.refused.pb.gz
}

# bats test_tags=long
@test "one service of many is singled out, and windows that wait only for it are no backlog" {
	write_windows 16 100
	rules '{"limited": ["s57"], "flush": 0.1}'
	start_receiver
	push
	eventually seen 'accepted | length == 16 * 99'
	eventually metric_is ktally_push_backlog_profiles 0
	all_stored_once $((16 * 99))
	# Each of the two steps of the search can have four requests under way.
	metric_reaches ktally_push_held_profiles 8
	[ "$(http_status '/healthz?strict=1')" = 200 ]
}

@test "a limit on the whole tenant costs the first request, and no more" {
	write_windows 6 12
	rules '{"limited": "all", "flush": 0.1}'
	start_receiver
	push
	eventually logged 'push to .* failed.*429'
	eventually metric_is ktally_push_backlog_profiles 5
	rules '{"flush": 0.1}'
	eventually metric_is 'ktally_push_profiles_total{result="delivered"}' 5
	all_stored_once 60
}

@test "a rate limit that lets some series pass costs only those of the first request" {
	write_windows 3 6
	rules '{"congested": true, "flush": 0.05}'
	start_receiver
	push
	eventually metric_is 'ktally_push_profiles_total{result="delivered"}' 2
	all_stored_once 15
	metric_is ktally_push_unconfirmed_samples_total 14
}

@test "a failure that names its series, a proxy's 429 and a 413 cost nothing" {
	write_windows 2 12
	rules '{"status": 429, "retry_after": 1}'
	start_receiver
	push
	eventually logged 'push to .* failed.*429'
	rules '{"failing": ["s1", "s10"], "max_body": 5000, "flush": 0.1}'
	eventually metric_is ktally_push_held_profiles 2
	seen 'any(.status == 413)'
	all_stored_once 20
	rules '{"flush": 0.1}'
	eventually spool_is_empty
	all_stored_once 24
}

# bats test_tags=long
@test "the first release's spool is sent from where that left off" {
	# Each service of the first window has two parts: 16,000 stacks, and the rest.
	write_windows 1 2 16001
	write_windows 2 3
	# Three parts of the first are done. So is one of the second, which was refused.
	{ printf '12345 4\n1 3 0\n2 1 1\n' && yes ''; } | head -c 512 >spool/.ktally-agent
	rules '{"status": 503}'
	start_receiver
	push
	eventually logged 'push to .* failed'
	stop_agent
	rules '{}'
	launch_agent
	eventually metric_is 'ktally_push_profiles_total{result="delivered"}' 2
	eventually metric_is 'ktally_push_profiles_total{result="refused"}' 1
	seen 'accepted | map([.sequence, .labels.service_name, .samples]) | sort ==
		[[1, "s1", 1], [2, "s1", 2], [2, "s2", 2], [3, "s0", 4], [3, "s1", 2], [3, "s2", 2]]'
	[ "$(sequences)" = 2 ]
}

@test "a backlog shows in the metrics and in the health answer" {
	write_windows 4 2
	rules '{"status": 503}'
	start_receiver
	push
	eventually metric_is ktally_push_backlog_profiles 4
	metric_reaches ktally_push_backlog_seconds 60
	# A probe must not fail because the server is down.
	[ "$(http_status /healthz)" = 200 ]
	[ "$(<body)" = 'backlog: 4 windows wait for push_url' ]
	[ "$(http_status '/healthz?strict=1')" = 503 ]
	rules '{}'
	eventually metric_is ktally_push_backlog_seconds 0
	[ "$(http_status '/healthz?strict=1')" = 200 ]
	[ "$(<body)" = ok ]
}
