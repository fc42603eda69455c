# Heap profiles, on programs whose allocations are known. Go's pprof reads the results.
# shellcheck disable=SC2154 # record.bash and agent.bash set them
load common
load record
load script
load agent
load heap

MB=1048576

setup_file() {
	need_tools gcc g++ go
	cd "$BATS_FILE_TMPDIR" || return
	build_workload scenes heap/scenes.c -fno-builtin -fno-ipa-cp -fno-ipa-icf
	WORKLOAD_CC=g++ build_workload operators heap/operators.cc -fno-builtin -fno-pic -no-pie
}

setup() {
	agent_setup
	SCENES=$BATS_FILE_TMPDIR/scenes
	export TMPDIR=$PWD
	# With a copy, no other test's process has the library that is probed.
	cp "${KTALLY%/*}/libktally-alloc.so" .
	PRELOADED=(env "LD_PRELOAD=$PWD/libktally-alloc.so")
}

teardown() {
	agent_teardown
}

each_call_is_exact() {
	sites alloc_space leak=24000 churn=200000 zeroed=300 aligned=1151 first_size=100 \
		grown=11000 spike=64*MB mapped=8*MB reserved=0 remapped=4*MB
	sites inuse_space leak=24000 churn=0 zeroed=300 aligned=151 first_size=0 grown=6000 spike=0 \
		mapped=5*MB remapped=3*MB
}

@test "with --alloc-bytes 1, each call is counted exactly, with its whole stack" {
	record_all -- "$SCENES" calls
	[ ! -s log ]
	stat_of '.truncated == 0'
	each_call_is_exact
	sites alloc_objects leak=1000 churn=2000 aligned=4 grown=2 mapped=1 before_main=1
	sites inuse_objects leak=1000 churn=0 aligned=3 grown=1 mapped=1 before_main=1
	sites peak_space leak=24000 spike=64*MB mapped=0
	go tool pprof -raw out.pb.gz >raw
	grep -Fx 'samples/count alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes[dflt] peak_objects/count peak_space/bytes' raw
	grep -Fx 'PeriodType: space bytes' raw
	"$KTALLY" report out.pb.gz | tee report
	grep -q inuse_space report
	grep -E ' 5\.00MiB +mapped' report
	[ -z "$(find . -name 'ktally-*')" ]
}

@test "jemalloc, tcmalloc and mimalloc give the same figures, in C and C++" {
	for allocator in libjemalloc.so.2 libtcmalloc_minimal.so.4 libmimalloc.so.2; do
		[ -z "$(LD_PRELOAD=$allocator /bin/true 2>&1)" ] || missing "needs $allocator"
		# shellcheck disable=SC2016
		record_all -- sh -c 'LD_PRELOAD=$LD_PRELOAD:$0 exec "$@"' "$allocator" "$SCENES" calls
		each_call_is_exact
		# The allocator's own mappings are not counted on top of the blocks in them.
		within "$(amount .)" $((8 * MB)) $((9 * MB))
	done
	# shellcheck disable=SC2016
	record_all -- sh -c 'LD_PRELOAD=$LD_PRELOAD:libjemalloc.so.2 exec "$0"' \
		"$BATS_FILE_TMPDIR/operators"
	sites inuse_space single=40 array=400 wide=1024
}

@test "new and delete are counted once, and still throw, align and call the new-handler" {
	record_all -- "$BATS_FILE_TMPDIR/operators"
	sites alloc_space single=80 array=600 wide=1536
	sites inuse_space single=40 array=400 wide=1024
}

@test "a program's own operators stay in charge, and a C program can load C++" {
	WORKLOAD_CC=g++ build_workload own heap/operators.cc -fno-builtin -DOWN_OPERATORS
	record_all -- ./own
	amounts inuse_space
	[ "$(amount ';single(;|$)')" = 56 ]
	WORKLOAD_CC=g++ build_workload plugin.so heap/operators.cc -fno-builtin -shared -fPIC
	gcc -o host -xc - <<-'END'
		#include <dlfcn.h>
		int main(void) { return ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "run"))(); }
	END
	record_all -- ./host
	sites inuse_space single=40 array=400 wide=1024
	within "$(amount ';main;_*dlopen')" 1 $MB
}

@test "blocks are freed by other threads, which preempt each other in the probe" {
	# The threads may finish before the first table is ready. Each sample then brings up to 7 KB.
	record_all --ring-kb 262144 -- "$SCENES" threads
	sites alloc_objects produce=16000
	sites inuse_space produce=4000*48
}

@test "a thread that a signal holds inside mmap does not keep others from mapping" {
	record -e alloc --alloc-bytes 64M -- "$SCENES" collect
}

@test "a child does not free its parent's blocks, and exec frees all" {
	record_all -- "$SCENES" family
	sites alloc_space inherited=1111 in_child=2222 before_exec=3333 after_exec=5555
	sites inuse_space inherited=0 in_child=2222 before_exec=0 after_exec=5555
	sites peak_space inherited=0 in_child=0 after_exec=5555
}

@test "estimates hold for blocks below, at and above the mean" {
	record -e alloc --alloc-bytes 70K --ring-kb 65536 -o out.pb.gz -- "$SCENES" sizes
	go tool pprof -raw out.pb.gz | grep -Fx 'Period: 65536'
	# Each site has 64 MB. At most that is 1,024 samples, so 20% are six standard deviations.
	amounts alloc_space
	within "$(amount ';small;churn$')" $((51 * MB)) $((77 * MB))
	within "$(amount ';middle;churn$')" $((51 * MB)) $((77 * MB))
	sites inuse_space 'large;leak=64*MB' churn=0
	amounts alloc_objects
	within "$(amount ';small;churn$')" 1670000 2520000
	within "$(amount ';middle;churn$')" 820 1230
	within "$(stat_of .taken)" 1400 2000
}

@test "Python's own functions show what they allocated" {
	need_tools /usr/bin/python3
	record -e alloc -o out.pb.gz -- /usr/bin/python3 "$WORKLOADS/heap/buffers.py"
	amounts inuse_space
	within "$(amount ';<module>;.*remember;')" $((32 * MB)) $((34 * MB))
	[ "$(amount 'forget;')" = 0 ]
	amounts alloc_space
	within "$(amount ';<module>;.*forget;')" $((128 * MB)) $((130 * MB))
}

@test "a Java method shows the native memory that it allocated" {
	need_tools java javac
	javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -d . "$WORKLOADS/heap/Buffers.java"
	start_ready "${PRELOADED[@]}" java -XX:-UsePerfData -cp . Buffers
	start_recording -e alloc -o out.pb.gz -p "$gated"
	open_gate
	eventually grep -q '^done' gated.out
	end_recording
	amounts inuse_space
	cat amounts
	[ "$(amount ';Buffers.main;Buffers.remember;.*allocateDirect;.*allocateMemory0;')" = $((32 * MB)) ]
}

# The library's semaphores, as the process has them.
semaphores() {
	/usr/bin/python3 - "$1" <<-'END'
		import sys
		maps = [line.split() for line in open(f"/proc/{sys.argv[1]}/maps")]
		(span,) = [m[0] for m in maps if m[1] == "rw-p" and "libktally-alloc" in m[-1]]
		start, end = (int(text, 16) for text in span.split("-"))
		with open(f"/proc/{sys.argv[1]}/mem", "rb", buffering=0) as memory:
		    memory.seek(start)
		    print(sum(memory.read(end - start).split(b"ktally heap 1on\0")[1][:64]))
	END
}

is_heard() {
	[ "$(semaphores "$1")" = 2 ]
}

is_silent() {
	[ "$(semaphores "$1")" = 0 ]
}

@test "-p joins a service that has the library, and leaves it silent even when killed" {
	start_ready "${PRELOADED[@]}" "$SCENES" calls gated
	is_silent "$gated"
	start_recording -e alloc -p "$gated"
	is_heard "$gated"
	kill -KILL "$recorder"
	wait "$recorder" || true
	eventually is_silent "$gated"
	start "${PRELOADED[@]}" sleep 600
	bystander=$!
	eventually grep -q libktally-alloc "/proc/$bystander/maps"
	rm log
	start_recording -e alloc --alloc-bytes 1 --ring-kb 65536 -o out.pb.gz -p "$gated"
	is_silent "$bystander"
	run_to_end
	each_call_is_exact
}

@test "-t, --descendants, --name and -u join such a service too" {
	take_process_records
	name=kt$(printf %08x $SRANDOM)
	uid=$((1500000000 + SRANDOM % 500000000))
	cp "$SCENES" "$name"
	is_joined_by() {
		rm -f log
		start_recording -e alloc --alloc-bytes 1 --ring-kb 65536 -o out.pb.gz "$@"
		open_gate
		wait "$gated"
		[[ $1 = -[pt] ]] || kill "$recorder"
		wait "$recorder"
		each_call_is_exact
		no_warnings
	}
	start_ready "${PRELOADED[@]}" "$SCENES" calls gated
	is_joined_by -t "$gated"
	start_ready sh -c '"$@"; true' sh "${PRELOADED[@]}" "$SCENES" calls gated
	is_joined_by -p "$gated" --descendants
	start_ready "${PRELOADED[@]}" "./$name" calls gated
	is_joined_by --name "$name"
	start_ready setpriv "--reuid=$uid" env LD_PRELOAD=/proc/self/fd/6 /proc/self/fd/5 calls gated \
		5<"$SCENES" 6<libktally-alloc.so
	is_joined_by -u "$uid"
}

@test "a process outlives its main thread: it is followed, or else ktally says that it is not" {
	echo | record_all -- "$SCENES" headless
	sites inuse_space leak=10000
	start_gated "${PRELOADED[@]}" "$SCENES" headless
	eventually grep -qs libktally-alloc "/proc/$gated/maps"
	start_recording -e alloc --spare-bystanders -p "$gated"
	echo >&4
	eventually grep "no longer sees process $gated" log
	run_to_end
}

@test "-p without the library says how to get it, and what works without" {
	start_ready "$SCENES" calls gated
	run -1 "$KTALLY" record -e alloc -o out.pb.gz -p "$gated"
	[[ $output = *LD_PRELOAD=libktally-alloc.so*'-e page-faults'* ]]
	[ ! -e out.pb.gz ]
}

@test "-p warns of a service whose allocator comes before the library" {
	start_ready env "LD_PRELOAD=libjemalloc.so.2:$PWD/libktally-alloc.so" "$SCENES" calls gated
	record_to_end -e alloc
	grep "pid $gated.*its own malloc comes first" log
}

@test "a program that cannot be seen is named, with the cause" {
	build_workload static heap/scenes.c -static
	run -0 record -e alloc -- ./static calls
	[[ $output = *"$PWD/static"*'linked statically'* ]]
	build_workload own heap/scenes.c "$WORKLOADS/heap/own_malloc.c"
	run -0 record -e alloc -- ./own after_exec
	[[ $output = *"$PWD/own"*'its own malloc'* ]]
	run -0 record -e alloc -- env -i "$SCENES" calls
	[[ $output = *scenes*'did not load libktally-alloc.so'* ]]
	run -0 record -e alloc -- "${PRELOADED[@]}" "$SCENES" calls
	[[ $output = *scenes*'preloads a copy'*-p* ]]
	install -o nobody -m 4755 "$SCENES" setuid
	run -1 record -e alloc -- ./setuid calls
	[[ $output = *setuid*set-user-ID* ]]
	run -0 record -e alloc --alloc-bytes 1G -- /bin/true
	[[ $output = *'no allocation was sampled'*--alloc-bytes* ]]
	run -2 record -e alloc --alloc-bytes 0 -- true
	run -2 record --alloc-bytes 1 -- true
	TMPDIR='/a b' run -1 record -e alloc -- true
	[[ $output = *TMPDIR* ]]
}

@test "lost frees are counted, and every view of the profile warns of them" {
	start_ready "${PRELOADED[@]}" "$SCENES" flood gated
	start_recording -e alloc --alloc-bytes 1 --ring-kb 16 -o out.pb.gz -p "$gated"
	kill -STOP "$recorder"
	eventually is_stopped "$recorder"
	open_gate
	wait "$gated"
	kill -CONT "$recorder"
	wait "$recorder"
	stat_of '.taken == 3000 and .recorded + .lost == 3000 and .lost > 0 and .lost_frees > 0'
	grep 'frees were lost' log
	"$KTALLY" report out.pb.gz | grep 'warning: frees were lost'
	"$KTALLY" report out.pb.gz -o out.html
	grep -q 'warning: frees were lost' out.html
}

@test "a timeline has the bytes in use, and the CPU can be sampled beside the heap" {
	need_tools protoc perf
	record_all -e cpu-clock --timeline -o out.pftrace -o out.html -o out.data -- "$SCENES" calls
	amounts peak_space
	peak=$(amount .)
	amounts inuse_space
	protoc --decode_raw <out.pftrace >trace
	grep -aq 'heap in use' out.pftrace
	sed -n 's/^    30: //p' trace >counter
	[ "$(sort -n counter | tail -n 1)" = "$peak" ]
	[ "$(tail -n 2 counter | xargs)" = "$(amount .) 0" ]
	[ "$(sed -n 's/^"heap":\(.*\),$/\1/p' out.html | jq '.bytes | max')" = "$peak" ]
	perf report -i out.data --stdio | grep -F "of event 'alloc'"
}

step() {
	local before
	before=$(wc -l <gated.out)
	echo >&4
	eventually awk -v before="$before" 'END { exit NR <= before }' gated.out
}

# received_idle BYTES NAME: keeps the last window, if nothing was allocated in it and so much leaks.
received_idle() {
	local count
	count=$(requests 'accepted | length')
	((count)) && cp "receiver/$count.pb.gz" "$2" && amounts inuse_space "$2" &&
		[ "$(amount ';leak$')" = "$1" ] && amounts alloc_space "$2" && [ "$(amount .)" = 0 ]
}

@test "the agent's windows keep what is in use, and --diff shows what grew" {
	make_cgroup
	start_receiver
	start_agent events=alloc alloc_bytes=1 "push_url=http://127.0.0.1:$PORT"
	start_gated in_cgroup "${PRELOADED[@]}" "$SCENES" steps
	eventually grep -qs libktally-alloc "/proc/$gated/maps"
	eventually is_heard "$gated"
	step
	eventually received_idle $MB early.pb.gz
	step
	step
	eventually received_idle $((3 * MB)) late.pb.gz
	stop_agent
	eventually is_silent "$gated"
	open_gate
	seen 'all(.labels | .__name__ == "memory" and .__delta__ == "false")'
	seen 'all(.types[:4] == ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"])'
	"$KTALLY" report late.pb.gz --diff early.pb.gz | tee diff
	grep -E '\+2\.00MiB .* leak' diff
}
