# Shared by the tests of Java's frames.
# shellcheck shell=bash disable=SC2034,SC2154

# shellcheck source=script.bash
. "$ROOT/tests/e2e/script.bash"

ALL_SCENES=(methods lambdas handles hot callback deoptimised names threads deep)
SCRIPT_FRAME=' (java/util/[A-Za-z/]*)?[A-Za-z_0-9]+\.java:[0-9]+$'
CLASSES=$BATS_FILE_TMPDIR/classes
# Compiling at once makes each scene reach each tier, however busy the machine is. Keeping old code
# lets every name be read, however late ktally gets to run.
STEADY=(-Xbatch -XX:-MethodFlushing)

# Debian's JDK builds the workloads for all versions.
java_setup_file() {
	need_tools javac
	local home
	home=$(dirname "$(realpath "$(command -v javac)")")/..
	quick_javac --release 8 -encoding UTF-8 "$WORKLOADS"/java/*.java
	build_workload "$CLASSES/relay.so" java/relay.c -shared -fPIC -I"$home"/include{,/linux}
}

quick_javac() {
	javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -proc:none -d "$CLASSES" "$@"
}

java_setup() {
	script_setup
	cp "$CLASSES/relay.so" .
	JAVA=(java -cp "$CLASSES")
}

# use_java VERSION [OPTION...]: sets JAVA to a command for one of those that tools/runtimes installs.
use_java() {
	use_runtime java "$1"
	echo "Java $*"
	JAVA=("$RUNTIME/bin/java" "${@:2}" -cp "$CLASSES")
}

# As in record.bash, but the JVM outlives the recording, because its names end with it.
run_to_end() {
	open_gate
	PATIENCE=${PATIENCE:-120} eventually grep -qs '^done' gated.out
	end_recording
	kill -KILL "$gated"
	wait "$gated" 2>/dev/null || true
}

# play EVENT ACTION SCENE...: records Scenes.java.
play() {
	record_event "$1" "${JAVA[@]}" Scenes "${@:2}"
}

# impossible_calls: the samples of Leaves in which one of its methods has the wrong caller.
impossible_calls() {
	awk '/;Leaves\.round/ && !/^\[truncated\]/ {
		stack = $0
		sub(/ [0-9]+$/, ";", stack)
		sub(/;Leaves\.main;Leaves\.round;/, ";ROUND;", stack)
		sub(/;ROUND;Leaves\.recurse;(Leaves\.fibonacci;)*/, ";", stack)
		sub(/;ROUND;Leaves\.(intrinsics|allocate);/, ";", stack)
		sub(/;ROUND;Leaves\.dispatch;(Leaves\$\$Lambda[^;]*;(Leaves\.lambda[^;]*;)?)?/, ";", stack)
		if (stack ~ /;Leaves[.$]/)
			print
	}' out.folded | tee impossible | count .
}
