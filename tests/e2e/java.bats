#!/usr/bin/env bats
# Java's frames in each version, kind of process and event. Most tests use Debian's JDK.
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2016,SC2030,SC2031,SC2153,SC2154

load common
load record
load java

setup_file() {
	java_setup_file
}

setup() {
	java_setup
}

teardown() {
	script_teardown
}

# A tracepoint makes one sample of each action, so that none may be missing or wrong.
every_scene_is_right() {
	play "$CALL" getppid "${ALL_SCENES[@]}"
	counts_match
	[ "$(stat_of .whole)" = "$(wc -l <expected)" ]
	[ "$(count ';Scenes\$\$Lambda\.accept;Scenes\.lambda\$lambdas\$[0-9];' <out.folded)" = 2 ]
	no_warnings
}

@test "every version gives Java's own traces: all tiers, inlining, JNI and deoptimisation" {
	for version in $(versions_of java); do
		use_java "$version" "${STEADY[@]}"
		every_scene_is_right
	done
}

# bats test_tags=long
@test "the baseline build, for kernels before 6.1" {
	JAVA=(java "${STEADY[@]}" -cp "$CLASSES")
	KTALLY_WITHOUT=bpf_loop every_scene_is_right
}

# collectors_of VERSION: CI tests each collector once.
collectors_of() {
	case ${RUNTIME_VERSIONS:-ci}:$1 in
	ci:8) echo Parallel ;;
	ci:*) echo G1 Z ;;
	*:8 | *:11) echo G1 Parallel ;;
	*) echo G1 Parallel Z ;;
	esac
}

# bats test_tags=long
@test "half-built frames, stubs and barriers have their callers, under each collector" {
	for version in $(versions_of java); do
		for collector in $(collectors_of "$version"); do
			use_java "$version" "-XX:+Use${collector}GC" -Xmx64m -XX:-MethodFlushing
			record_gated -F 3999 --ring-kb 131072 -- "${JAVA[@]}" Leaves 0.4
			accounts_add_up
			# Nearly none is cut, even if ktally is so slow that every walk is deferred.
			within "$(share '^\[truncated\]' <out.folded)" 0 5
			within "$(impossible_calls)" 0 10 || { cat impossible && false; }
			within "$(count ';Leaves\.main;Leaves\.round' <out.folded)" 800 100000
			within "$(count ';Leaves\.round;.*;?updateBytesCRC32' <out.folded)" 1 100000
		done
	done
}

# bats test_tags=long
@test "time in inlined loops is split as it was spent" {
	use_java 25 -Xbatch
	record_event cpu-clock "${JAVA[@]}" Split 1
	# Of 1,000 samples, a share of 75% has a standard deviation of 1.4.
	within "$(share ';Split\.round;Split\.heavy' ';Split\.round' <out.folded)" 66 84
}

# bats test_tags=long
@test "with DebugNonSafepoints too, and JFR agrees" {
	use_java 21 -Djava.io.tmpdir=. -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints
	quick_javac "$WORKLOADS/java/recent/Witness.java"
	record_event cpu-clock "${JAVA[@]}" Split 1 jfr
	ours=$(share ';Split\.round;Split\.heavy' ';Split\.round' <out.folded)
	within "$ours" 66 84
	read -r heavy light < <(sed -n 's/^JFR //p' gated.out)
	# JFR takes as many samples as the machine lets it, so the margin follows their number.
	awk -v ours="$ours" -v heavy="$heavy" -v all=$((heavy + light)) 'BEGIN {
		print "ktally", ours, "JFR", heavy, "of", all
		exit !(all && (ours / 100 - heavy / all) ^ 2 < 36 * 0.1875 * (1 / all + 1 / 1000))
	}'
}

# bats test_tags=long
@test "javac needs no flag, and its stacks are whole from its start" {
	record_from_start -F 999 --ring-kb 131072 -- javac -J-XX:TieredStopAtLevel=1 -proc:none -d . \
		"$WORKLOADS"/java/{Gate,Leaves}.java
	accounts_add_up
	within $(($(stat_of .truncated) - $(incomplete not_ready))) -100000 $(($(stat_of .taken) / 20))
	grep -qE '^clone3?;.*;JavaMain;.*;com\.sun\.tools\.javac\.Main\.main;.*\.Attr\.attribClass;' out.folded
	no_warnings
}

# bats test_tags=long
@test "code that is unloaded before its name is read gets no other code's name" {
	for version in $(versions_of java); do
		use_java "$version" -Xbatch -Xmx32m
		start_ready "${JAVA[@]}" Scenes getppid remade
		start_recording -e "$CALL" -p "$gated"
		kill -STOP "$recorder"
		open_gate
		PATIENCE=120 eventually grep -qs '^done' gated.out
		kill -CONT "$recorder"
		run_to_end
		# Each of the 30 classes acts twice: interpreted, and then compiled.
		[ "$(count '^clone.*;Java_Scenes_perform;' <out.folded)" = 60 ]
		within "$(incomplete unnamed)" 1 60
		for number in $(seq 101 130); do
			within "$(count ";Job_$number\\." <out.folded)" 0 2
		done
	done
}

@test "a stack whose Java frames found no room is not called whole" {
	start_ready "${JAVA[@]}" -Xint Scenes getppid methods stairs
	start_recording -e "$CALL" --ring-kb 64 -p "$gated"
	open_gate
	eventually grep -qs waiting gated.out
	# Once it has no more to do, BPF has its tables and walks to the root by itself.
	eventually is_idle "$recorder"
	kill -STOP "$recorder"
	touch go
	eventually grep -qs '^done' gated.out
	kill -CONT "$recorder"
	run_to_end
	accounts_add_up
	within "$(stat_of '.truncated + .lost')" 20 32
	[ "$(stat_of .whole)" = "$(count '^clone.*;Scenes\.main;.*;Scenes\.perform;' <out.folded)" ]
}

# bats test_tags=long
@test "a virtual thread whose outer frames are still on the heap is not called whole" {
	use_java 25 "${STEADY[@]}"
	"$RUNTIME/bin/javac" -J-XX:TieredStopAtLevel=1 -proc:none -d . -cp "$CLASSES" \
		"$WORKLOADS/java/recent/Resumed.java"
	record_gated -F 3999 --ring-kb 131072 -- "${JAVA[@]}" -cp ".:$CLASSES" Resumed 100
	within "$(count '^\[truncated\];.*Resumed\.descend' <out.folded)" 50 100000
	within "$(share 'Continuation\.(run|enterSpecial);Resumed' ';Resumed\.descend' <out.folded)" 0 2
}

@test "a stack that is too deep keeps its innermost frames" {
	JAVA+=(-Xint)
	play "$CALL" getppid bottomless
	[ "$(count '^\[truncated\];(Scenes\.descend;)+Scenes\.act;Scenes\.perform;' <out.folded)" = 1 ]
	[ "$(incomplete too_deep) $(stat_of .truncated_by_cause.too_deep)" = '1 1' ]
}

@test "off-CPU: sleeps, and threads that were blocked before the recording began" {
	play off-cpu sleep methods threads
	backtraces_match out.pb.gz -focus=^Java_Scenes_perform
	rm expected
	record_blocked 2 "${JAVA[@]}" Scenes block threads
	backtraces_match out.pb.gz -focus=^Java_Scenes_perform
	[ "$(grep -c '^clone.*;Java_Scenes_perform;' out.folded)" = 2 ]
}

# bats test_tags=long
@test "a JVM in a container, and --frames script" {
	use_java 8
	CONTAINER_EDIT=".mounts += [bind(\"$CLASSES\"; \"/classes\")]" \
		record_in_container -e "$CALL" -- /opt/bin/java -cp /classes Scenes getppid methods threads
	counts_match
	"$KTALLY" convert out.pb.gz --frames script -o script.folded
	grep -q ';JavaMain;Scenes\.main;Scenes\.play;Scenes\.methods;' script.folded
}

# bats test_tags=long
@test "trace samples Java's frames too" {
	trace_gated "${JAVA[@]}" Scenes spin methods names
	within "$(count ';Scenes\.計算𝒳;Scenes\.act;' <perfetto.folded)" 10 120
	backtraces_match out.pb.gz -focus=^Java_Scenes_perform
}

@test "doctor -p names the version, and an unknown one keeps its native stack" {
	start_ready "${JAVA[@]}" Scenes getppid
	"$KTALLY" doctor -p "$gated" >doctor.txt || true
	grep -E '^ *yes +frames of java 17\.' doctor.txt

	build_workload future java/lookalike.c -rdynamic -DVERSION='"99.0.1"'
	stop_started
	start_ready ./future
	start_recording -e "$CALL" -p "$gated"
	open_gate
	wait "$recorder"
	warned_once 'java 99\.0\.1,'
	[ "$(incomplete unknown_version) $(count '^_start;.*;main;.*getppid' <out.folded)" = '1 1' ]
}
