# Java's frames on arm64, with Debian's JVM.
# guest-cpus: arm64
# guest-packages: openjdk-17-jre-headless
# guest-files: tests/e2e/record.bash tests/e2e/script.bash tests/e2e/java.bash
# guest-workload: classes java/Scenes.java
# guest-workload: classes java/Leaves.java
# guest-workload: relay.so java/relay.c -shared -fPIC -I/usr/lib/jvm/java-17-openjdk-amd64/include -I/usr/lib/jvm/java-17-openjdk-amd64/include/linux
# shellcheck disable=SC2030,SC2031,SC2154

load ../e2e/common
load ../e2e/record
load ../e2e/java

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$ROOT/build/workloads/relay.so" .
	export PATIENCE=200 LD_LIBRARY_PATH=/usr/lib/jvm/java-17-openjdk-arm64/lib
	JAVA=(/usr/lib/jvm/java-17-openjdk-arm64/bin/java -Xmx64m -XX:+UseSerialGC
		-cp "$ROOT/build/workloads/classes")
}

teardown() {
	stop_started
}

# An emulated CPU may take longer over libjvm's table than a sample waits for it.
cut_by_walks() {
	stat_of '.truncated - .truncated_by_cause.queue_full'
}

# The names in Java's own traces, and those that ktally has found, each with its count.
names_match() {
	sed -E 's/ [^;]*//g' expected | sort | uniq -c >wanted
	awk '/;Java_Scenes_perform/ {
		depth = split($0, frames, ";")
		stack = ""
		for (i = 1; i <= depth && frames[i] != "Scenes.perform"; i++)
			if (frames[i] ~ /^(Scenes|relay$)/ && frames[i] !~ /\$\$Lambda|callThroughC/)
				stack = stack ";" frames[i]
		for (i = 0; i < $NF; i++)
			print substr(stack, 2)
	}' out.folded | sort | uniq -c | diff wanted -
}

# bats test_tags=not_on_6_12
@test "Java's frames in all tiers, through JNI and after deoptimisation" {
	JAVA+=("${STEADY[@]}")
	play "$CALL" getppid methods hot callback deoptimised
	names_match
	accounts_add_up
	[ "$(cut_by_walks)" = 0 ]
}

# bats test_tags=not_on_6_12
@test "Java's half-built frames and stubs have their callers" {
	record_gated -F 199 -- "${JAVA[@]}" Leaves 15
	accounts_add_up
	within "$(cut_by_walks)" 0 $(($(stat_of .taken) / 50))
	within "$(impossible_calls)" 0 10
	within "$(count ';Leaves\.main;Leaves\.round' <out.folded)" 300 100000
}

# bats test_tags=not_on_6_12
@test "Java's frames in a thread that was blocked before the recording began" {
	: >expected
	start "${JAVA[@]}" Scenes block methods </dev/null
	gated=$!
	eventually all_threads_sleep 1
	record -e off-cpu -d 0.5 -p "$gated"
	grep ';JavaMain;.*;Scenes\.main;.*;Scenes\.act;Scenes\.perform;Java_Scenes_perform;' out.folded
}
