#!/usr/bin/env bats
# The flame graph page, in headless Chromium.

load common

setup_file() {
	need_tools node chromium
	[ -d "$ROOT/tools/page/node_modules" ] || missing "needs 'make page-tools'"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# bats test_tags=long
@test "the page answers to pointer and keyboard, with no errors and no network" {
	node "$WORKLOADS/shop_profile.js" >'<b>shop.pb'
	"$KTALLY" report '<b>shop.pb' -o shop.html
	printf 'main;same 40\nmain;grows 10\nmain;gone 50\n' >old.folded
	printf 'main;same 40\nmain;grows 130\nmain;new 30\n' >new.folded
	"$KTALLY" report new.folded --diff old.folded -o diff.html
	echo 'main 0' | "$KTALLY" convert - -o empty.html
	printf '%s 1\n' "$(seq -s ';' 5000)" "$(seq -s ';' 100);other" | "$KTALLY" convert - -o deep.html
	printf '%s\n' 'main 76' 'void shop::Cart::add<int>(int const&) 19' \
		'void shop::Cart::add<long>(long const&) 5' | "$KTALLY" convert - -o names.html
	node "$ROOT/tests/page/page_test.js"
}

# bats test_tags=long
@test "a page of 100,000 distinct stacks opens in under 2 s" {
	awk -v count=100000 -f "$WORKLOADS/many_stacks.awk" | "$KTALLY" convert - -o many.html
	node "$ROOT/tests/page/open_time.js" many.html >time.json
	cat time.json
	# CPU time, since other tests share the machine. The benchmark gives the wall time.
	within "$(jq .cpu time.json)" 0.01 2
	[ "$(jq -r .matched time.json)" = '100.00% matched' ]
}

@test "what a filter leaves out is not in the page" {
	node "$WORKLOADS/shop_profile.js" | "$KTALLY" report - --label pid=9 -o worker.html
	grep -q '"render"' worker.html
	run -1 grep -E 'next_byte|shop \(7\)' worker.html
}
