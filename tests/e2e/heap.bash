# Shared by the tests of heap profiles. Load it after common and record.
# shellcheck shell=bash

# amounts TYPE [PROFILE]: reads that type with Go's pprof, for `amount`.
amounts() {
	stacks "${2:-out.pb.gz}" -sample_index="$1" -unit=B -nodefraction=0 >amounts
}

# amount PATTERN: the sum of the stacks that match.
amount() {
	PATTERN=$1 awk '{ n = $NF; sub(/ [^ ]+$/, "") } $0 ~ ENVIRON["PATTERN"] { sum += n }
		END { printf "%.0f\n", sum }' amounts
}

# sites TYPE FUNCTION=AMOUNT...: the whole stacks that end in each function have just that much.
sites() {
	local pair found
	amounts "$1"
	for pair in "${@:2}"; do
		found=$(amount "^[^[].*;${pair%=*}\$")
		if [ "$found" != "$((${pair#*=}))" ]; then
			cat amounts
			echo "$1 of ${pair%=*} is $found, and not ${pair#*=}"
			return 1
		fi
	done
}

# record_all COMMAND...: takes every allocation. Leaves out.pb.gz, stats.json and log.
record_all() {
	"$KTALLY" record -q -e alloc --alloc-bytes 1 --ring-kb 65536 --stats stats.json \
		-o out.pb.gz "$@" 2>log
	cat log
	stat_of '.lost == 0 and .lost_frees == 0'
}
