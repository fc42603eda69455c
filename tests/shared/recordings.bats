# What ktally writes from the public recordings, beyond the profiles that check/corpus compares.

load ../e2e/common

CORPUS=$ROOT/../shared/corpus

setup() {
	need_tools gojq perf protoc-c
	cd "$BATS_TEST_TMPDIR" || return
}

# summary RECORDING: perfprofd's message as JSON, by field numbers alone. Every field is a list.
summary() {
	"$KTALLY" convert "$CORPUS/$1" --format perfprofd -o - | protoc-c --decode_raw | jq -Rn '
		reduce (inputs | sub("^ +"; "")) as $line ([{}];
			if $line == "}" then .[-3][.[-2]] += [.[-1]] | .[:-2]
			elif $line | endswith(" {") then . + [$line[:-2], {}]
			else ($line | capture("(?<field>\\d+): (?<value>.*)")) as $it
				| .[-1][$it.field] += [$it.value | fromjson? // .] end) | .[0]'
}

@test "perfprofd's summary has the values of perfprofd's own tests" {
	summary perfprofd/canned.perf.data >flat.json
	summary perfprofd/callchain.canned.perf.data >chains.json
	jq -e --slurpfile flat flat.json --slurpfile chains chains.json '
		$flat[0] as $flat | $chains[0] as $chains | . as [$one, $two] | [
			($flat["3"] | length) == $one.programs_with_2016_kernel_naming,
			($one.load_modules | to_entries[] | .value == ($flat["4"][.key | tonumber]
				| {name: .["1"][0], build_id: .["2"][0]} | del(.[] | nulls))),
			($one.first_module_of_program | to_entries[]
				| .value == ($flat["3"][.key | tonumber]["2"][0] | {
					load_module_id: .["1"][0],
					address_counts: [.["2"][] | .["1"] + .["3"]]})),
			($chains["3"] | length) == $two.programs,
			($chains["4"] | length) == $two.load_module_count
		] | debug | all' "$CORPUS/perfprofd/expected.json"
}

@test "perf finds every sample in each recording that ktally has rewritten" {
	local name samples
	while read -r name samples; do
		echo "$name"
		"$KTALLY" convert "$CORPUS/perf/$name" --drop-lost -o out.data 2>/dev/null
		perf report --stats -i out.data >stats
		# Time off the CPU comes as further records, which only add weight.
		[[ $name = *offcpu* ]] || grep -m1 'SAMPLE events:' stats | grep -qw "$samples"
	done < <(jq -r 'to_entries[] | select(.value.samples > 0) | "\(.key) \(.value.samples)"' \
		"$CORPUS/perf/expected.json")
	[ -e stats ]
}
