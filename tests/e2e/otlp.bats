# OTLP files, against OpenTelemetry's own decoder.
load common
load otlp

setup() {
	need_tools node gojq
	need_otlp
	cd "$BATS_TEST_TMPDIR" || return
}

# holds JQ_FILTER: over the array of Profile messages in the file decoded.
holds() {
	jq -se "$1" decoded
}

@test "a file has a resource for each process, and the attributes of the conventions" {
	node "$WORKLOADS/shop_profile.js" >shop.pb
	"$KTALLY" convert shop.pb --format otlp -o out
	otlp_decoder out >decoded
	holds 'all(.scope == "ktally" and .time_ms == 1900000000000 and .duration_ms == 2000)'
	holds 'map(.type) == ([range(3) | "samples/count", "cpu/nanoseconds"])'
	holds 'map(select(.type == "samples/count") | [.resource."process.pid", ([.samples[].value] | add)]) |
		sort == [[7, 85], [9, 12], [11, 3]]'
	holds 'any(.resource."process.executable.name" == "worker")'
	holds 'any(.[].samples[]; .value == 40 and .attributes == {region: "eu", "thread.id": 7} and
		[.frames[].names] == [["next_byte", "parse"], ["serve"], ["main"]])'
	holds '[.[].samples[].frames[] | [.binary, ."profile.frame.type"]] | unique == [["", null], ["//anon", null],
		["/opt/shop/bin/shop", "native"], ["/usr/lib/libc.so.6", "native"], ["[kernel.kallsyms]", "kernel"]]'
}

@test "a file that is read back gives the same reports, also gzipped" {
	for name in shop script; do
		node "$WORKLOADS/${name}_profile.js" >in.pb
		"$KTALLY" convert in.pb -o out.otlp
		gzip -c out.otlp >out.gz
		for view in all script; do
			"$KTALLY" report in.pb --frames $view --format folded | sort >expected
			"$KTALLY" report out.gz --frames $view --format folded | sort | diff expected -
		done
		diff <("$KTALLY" report in.pb --by process) <("$KTALLY" report out.otlp --by process)
	done
}

@test "another writer's timestamps, links and indexed strings are read" {
	need_tools go
	otlp_decoder >foreign
	"$KTALLY" convert foreign -o out.pb.gz -o out.folded
	diff <(sort out.folded) - <<<$'main 7\nmain;work() 3'
	go tool pprof -symbolize=none -raw out.pb.gz >raw
	grep 'Duration: 10s' raw
	grep -F 'service:[shop]' raw
	grep -F 'tid:[42' raw
	grep -F 'span_id:[cdcdcdcdcdcdcdcd]' raw
	head -c 100 foreign >short
	run -1 "$KTALLY" report short
	[[ $output = *'OTLP file is cut short'* ]]
}
