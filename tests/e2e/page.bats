#!/usr/bin/env bats
# The flame graph page, in headless Chromium and Firefox.

load common

make_pages() {
	node "$WORKLOADS/shop_profile.js" >'<b>shop.pb'
	"$KTALLY" report '<b>shop.pb' -o shop.html
	printf 'main;same 40\nmain;grows 10\nmain;gone 50\n' >old.folded
	printf 'main;same 40\nmain;grows 130\nmain;new 30\n' >new.folded
	"$KTALLY" report new.folded --diff old.folded -o diff.html
	echo 'main 0' | "$KTALLY" convert - -o empty.html
	printf '%s 1\n' "$(seq -s ';' 5000)" "$(seq -s ';' 100);other" | "$KTALLY" convert - -o deep.html
	printf '%s\n' 'main 76' 'void shop::Cart::add<int>(int const&) 19' \
		'void shop::Cart::add<long>(long const&) 5' | "$KTALLY" convert - -o names.html
	node "$WORKLOADS/script_profile.js" >script.pb
	"$KTALLY" convert script.pb -o script.html
	"$KTALLY" report script.pb --frames native --hide '^(vm|start|.truncated.)$' -o hidden.html
	sed 's/^"processes":/"heap":{"step":500000000,"bytes":[1024,4096,2048,0]},&/' names.html >heap.html
	printf '%s\n' 'main;hay 5999' "main;$(seq -s ';' 60);deep_needle 4000" 'main;thin;thin_needle 1' |
		"$KTALLY" convert - -o needles.html
	printf 'main;%s\n' 'f(llvm::Value*) 1' 'operator|| 2' 'g(PyLongObject*) 4' 'llvm::ValueMap 8' \
		'clang::Sema::ActOnStartOfFunctionDefinitionInObjectiveCMethod 85' | "$KTALLY" convert - -o cxx.html
	seq 500 | awk '{ print "f" $1, $1 }' | "$KTALLY" convert - -o wide.html
	echo 'main;vfs_write_[k] 10' >kernel.folded
	echo 'main;vfs_write_[k] 30' | "$KTALLY" report - --diff kernel.folded -o kernel_diff.html
	for name in minute wall; do
		node "$WORKLOADS/timed_profile.js" "$name" >"$name.pb"
		"$KTALLY" report "$name.pb" -o "$name.html"
	done
	local compare=(report minute.pb --from 40s --to 42s --diff minute.pb --diff-to 20s)
	"$KTALLY" "${compare[@]}" -o none.html -o none.txt
	"$KTALLY" "${compare[@]}" --rate -o rate.html -o rate.txt
	"$KTALLY" "${compare[@]}" --normalize -o normalize.html -o normalize.txt
	"$KTALLY" "${compare[@]}" --normalize --ignore '^flush$' -o filter.html -o filter.txt
	mkdir folder
	for start in 00 02 30 60; do
		node "$WORKLOADS/shop_profile.js" "19000000$start" | gzip >"folder/$start.pb.gz"
	done
	"$KTALLY" report folder -o folder.html
}

setup_file() {
	need_tools node chromium
	[ -d "$ROOT/tools/page/node_modules" ] || missing "needs 'make page-tools'"
	cd "$BATS_FILE_TMPDIR" || return
	make_pages
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
}

# bats test_tags=long
@test "the page answers to pointer and keyboard, with no errors and no network" {
	node "$ROOT/tests/page/page_test.js"
}

# bats test_tags=long
@test "the address, history, touch, widths and time work in Chromium" {
	BROWSER_NAME=chromium node "$ROOT/tests/page/browsers_test.js"
}

# bats test_tags=long
@test "the address, history, touch, widths and time work in Firefox" {
	need_tools firefox-esr
	BROWSER_NAME=firefox node "$ROOT/tests/page/browsers_test.js"
}

# bats test_tags=long,sanitized
@test "a page of 100,000 distinct stacks is small, and builds only the frames that it draws" {
	awk -v count=100000 -f "$WORKLOADS/many_stacks.awk" | "$KTALLY" convert - -o many.html
	node "$ROOT/tests/page/open_time.js" many.html >time.json
	cat time.json
	# Time depends on the machine and its load, so it is left to the benchmark. What makes the page
	# quick is that it makes under a tenth of the tree's 3.5 million frames.
	within "$(jq .frames time.json)" 100 350000
	within "$(stat -c %s many.html)" 1000000 16000000
	[ "$(jq -r .matched time.json)" = '100.00% matched' ]
}

@test "what a filter leaves out is not in the page" {
	node "$WORKLOADS/shop_profile.js" | "$KTALLY" report - --label pid=9 -o worker.html
	grep -q '"render"' worker.html
	run -1 grep -E 'next_byte|shop \(7\)' worker.html
}

@test "convert gives the page its times, and keeps them out of the other outputs" {
	printf 'app 7/7 500.%d00000: cpu-clock:\n\t20 main (/app)\n\n' 1 2 3 >script.txt
	"$KTALLY" convert script.txt --from 50ms -o timed.html -o beside.pb
	run -1 grep -a timestamp_ns beside.pb
	for input in script.txt folder; do
		"$KTALLY" convert "$input" -o timed.html -o beside.pb
		"$KTALLY" convert "$input" -o alone.pb
		grep -q '^"timeline":' timed.html
		run -1 grep -aE 'ktally_window|timestamp_ns' beside.pb
		[ "$("$KTALLY" report beside.pb)" = "$("$KTALLY" report alone.pb)" ]
	done
	run -1 grep '^"timeline":' shop.html rate.html
}

@test "the page's rounded times give the strip that exact ones do, and no other output has them" {
	awk 'BEGIN {
		for (i = 1; i <= 4000; i++) {
			event = i % 3 ? "250000 cpu-clock" : i % 7 * 90000 + i % 11 * 3000000 * !(i % 5) " off-cpu"
			printf "app 7/7 %.6f: %s:\n\t20 f%d (/app)\n\n", 500 + i * 0.003701, event, i % 2
		}
	}' >many.txt
	"$KTALLY" convert many.txt -o rounded.html
	"$KTALLY" convert many.txt --labels timestamp_ns -o exact.html -o exact.pb
	grep -q '^"timeline":' rounded.html
	cmp rounded.html exact.html
	"$KTALLY" report many.txt --label timestamp_ns=500007402000 -o one.html -o one.txt
	grep -q ' f0 ' one.txt
	"$KTALLY" report exact.pb --label timestamp_ns=500007402000 | grep -q ' f0 '
}
