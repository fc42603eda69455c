# Node's frames on arm64. ktally does not know Debian 12's Node.js 18, so this is Debian 13's.
# guest-cpus: arm64
# guest-newer-packages: nodejs
# guest-files: tests/workloads/node/scenes.js
# guest-workload: relay.node node/relay.c -shared -fPIC
# shellcheck disable=SC2030,SC2031,SC2154

load ../e2e/common
load ../e2e/record
load ../e2e/node

setup() {
	cd /newer || return
	cp "$WORKLOADS/node/scenes.js" "$ROOT/build/workloads/relay.node" .
	rm -f expected
	export PATIENCE=200
	SCENES[-1]=/scenes.js
}

teardown() {
	stop_started
}

# The names in Node's own backtraces, and those that ktally has found, each with its count.
names_match() {
	sed -E 's/ [^;]*//g' expected | sort | uniq -c >wanted
	NAMES=$(sed -E 's/ [^;]*//g' expected | tr '\n' ';') awk '/;act;/ {
		depth = split($0, frames, ";")
		stack = ""
		for (i = 1; i < depth && frames[i - 1] != "act"; i++)
			if (index(";" ENVIRON["NAMES"], ";" frames[i] ";"))
				stack = stack ";" frames[i]
		for (i = 0; i < $NF; i++)
			print substr(stack, 2)
	}' out.folded | sort | uniq -c | diff wanted -
}

# bats test_tags=not_on_6_12
@test "Node's frames in all tiers, through an addon and after deoptimisation" {
	record_gated -e "$CALL" -- chroot . node "${SCENES[@]}" call "${TIERS[@]}" callback
	cat log out.folded
	names_match
	accounts_add_up
	# An emulated CPU may take longer over libnode's table than a sample waits for it.
	[ "$(stat_of '.truncated - .truncated_by_cause.queue_full') $(incomplete)" = '0 0' ]
}

# bats test_tags=not_on_6_12
@test "Node's frames in a thread that was blocked before the recording began" {
	: >expected
	start chroot . node "${SCENES[@]}" sleep optimised </dev/null
	gated=$!
	eventually all_threads_sleep 1
	record -e off-cpu -d 0.5 -p "$gated"
	grep ';play;optimised;outer;middle;inner;act;.*futex' out.folded
}
