#!/usr/bin/env bats
# Comparisons: rates, noise, filters and --fail-above. noise_test.c checks the statistics.

load common
load report

CHANGES='[.functions[] | select(.self + .base_self > 0) | "\(.name) \(.self_change)"]'

# profile FILE START SECONDS PROCESS/BINARY/FUNCTION=SAMPLES...: START is in seconds after
# 2030-03-17 17:46:40 UTC, and each sample weighs 1 ms.
profile() {
	{
		echo '# reference time: 2030-03-17 = 1900000000.000000 (TOD) = 500.000000000 (monotonic)'
		printf '%s\n' "${@:4}" | awk -F '[/=]' -v start="$2" -v seconds="$3" '{ while ($4--)
			printf "%s %d/%d %d.000000: 1000000 cpu-clock:\n\t10 %s (/%s)\n\t20 main (/app)\n\n",
				$1, length($1), length($1), 500 + start + (seen++ ? seconds : 0), $3, $2 }'
	} | "$KTALLY" convert - --labels comm -o "$1"
}

setup() {
	need_tools gojq
	export TZ=UTC
	cd "$BATS_TEST_TMPDIR" || return
}

@test "a rate shows what has not changed as unchanged, and the header has both ranges" {
	profile old.pb 0 10 app/app/same=2000 app/app/grows=1000
	profile new.pb 86400 2 app/app/same=400 app/app/grows=800
	# Three rows make the bound 3.144 deviations. That of `grows` is about the root of 800 + 1000 / 5^2.
	"$KTALLY" report new.pb --diff old.pb --rate | is "\
Profile: duration 2.00s, 1200 samples, no losses recorded, whole stacks unknown
Recorded 2030-03-18 17:46:40.000 to 17:46:42.000 UTC
Base: duration 10.00s, 3000 samples, no losses recorded, whole stacks unknown
Recorded 2030-03-17 17:46:40.000 to 17:46:50.000 UTC
Total cpu-clock_event/nanoseconds: 600.00ms/s, from 300.00ms/s (+100.00%)

   self%         self   noise     total%        total   noise   self_before  self_after  function  binary
+100.00%  +300.00ms/s  15.21%*  +100.00%  +300.00ms/s  15.21%*   100.00ms/s  400.00ms/s  grows     app
   0.00%            0   0.84%   +100.00%  +300.00ms/s  19.06%*            0           0  main      app
   0.00%            0  11.51%      0.00%            0  11.51%    200.00ms/s  200.00ms/s  same      app
* beyond sampling noise; chance marks a row in under 1 of 100 reports."
	query '[.rate, .end_ns, .base.end_ns] + (.functions[0] | [.self_per_second, .base_self_per_second])' \
		new.pb --diff old.pb --rate | is '[true,1900086402000000000,1900000010000000000,400000000,100000000]'
	"$KTALLY" report new.pb --diff old.pb --rate --format folded | is $'main;grows 200 800\nmain;same 400 400'
	"$KTALLY" report new.pb --diff old.pb | tail -n 1 | grep -F 'add --rate'
}

@test "merged profiles end with the last of them, and their rate leaves out the gaps" {
	profile first.pb 0 1 app/app/same=100
	profile second.pb 86399 1 app/app/same=100
	"$KTALLY" report second.pb first.pb --diff first.pb --rate >out
	grep -Fx 'Recorded 2030-03-17 17:46:40.000 to 2030-03-18 17:46:40.000 UTC' out
	grep -F '100.00ms/s, from 100.00ms/s (0.00%)' out
}

@test "what has no rate is refused" {
	profile timed.pb 0 1 app/app/same=2
	echo 'main 1' >plain.folded
	refused 1 'the base does not say how long it lasted' timed.pb --diff plain.folded --rate
	refused 2 'must go with --diff' timed.pb --rate
	refused 2 'choose one of' timed.pb --diff timed.pb --rate --normalize
}

@test "in a comparison, filters come before percentages, and labels before scaling" {
	profile old.pb 0 1 shop/app/same=300 shop/app/grows=100 shop/app/shrinks=100 batch/app/other=500
	profile new.pb 0 1 shop/app/same=600 shop/app/grows=350 shop/app/shrinks=50 batch/app/other=9000
	"$KTALLY" report new.pb --diff old.pb --label comm=shop --sort total >out
	grep -Fx 'The filters keep 1.00s, from 500.00ms (+100.00%); percentages refer to that' out
	grep -E '^\+50.00% +\+250.00ms .* grows ' out
	query '[.functions[] | "\(.name) \(.total_change / 1e6)"]' new.pb --diff old.pb --label comm=shop \
		--normalize --sort total | is '["grows 150","shrinks -150","main 0","same 0"]'
	# A function in focus has the change that it has in the whole table.
	for filter in --focus=grows '--ignore=same|shrinks|other'; do
		query "$CHANGES" new.pb --diff old.pb "$filter" --normalize | is '["grows -650000000"]'
		query "$CHANGES" new.pb --diff old.pb "$filter" --normalize --label comm=shop | is '["grows 150000000"]'
	done
	# What is gone has no total to scale to.
	profile gone.pb 0 1 shop/app/same=2000
	query "$CHANGES" gone.pb --diff old.pb --label comm=batch --normalize | is '["other -1000000000"]'
}

@test "a function is never shown under a binary that has only a part of its change" {
	local binaries='[.functions[] | select(.name != "main") | "\(.name) \(.binary)"] | sort'

	profile old.pb 0 1 shop/one/twice=1 batch/two/twice=9 shop/two/moved=9 shop/lib.so.1/renamed=1 shop/two/gone=1
	profile new.pb 0 1 shop/one/twice=1 batch/two/twice=90 shop/one/moved=1 shop/lib.so.2/renamed=1
	query "$binaries" new.pb --diff old.pb |
		is '["gone two","moved [several]","renamed lib.so.2","twice [several]"]'
	query "$binaries" new.pb --diff old.pb --label comm=batch | is '["twice two"]'
	query "$binaries" new.pb --label comm=batch | is '["twice two"]'
}

@test "every view has the noise, unless the samples are not counted" {
	profile old.pb 0 1 app/app/same=500 app/app/grows=100
	profile new.pb 0 1 app/app/same=520 app/app/grows=300
	for view in --sort=self --tree --by=binary --function=main; do
		query '[.. | objects | select(has("name")) | .total_noise > 0] | unique' new.pb --diff old.pb $view |
			is '[true]'
	done
	query '[.functions[] | select(.self_change > .self_noise) | .name]' new.pb --diff old.pb | is '["grows"]'
	echo 'main;a 1.5' >old.folded
	echo 'main;b 1.5' >new.folded
	query '[.functions[].self_noise] | unique' new.folded --diff old.folded | is '[null]'
	refused 3 'allows for no noise' new.folded --diff old.folded --fail-above 5
}

@test "--fail-above exits with 3 for growth beyond both the limit and the noise" {
	printf 'main;parse 2000\nmain;rest 8000\n' >old
	printf 'main;parse 6000\nmain;rest 14000\n' >new
	refused 3 'parse grew from 20.00% to 30.00%, with 1.' new --diff old --fail-above 5% -o out.json -o out.html
	jq -e '.functions[0]' out.json
	refused 3 parse new --diff old --fail-above 5 --normalize --tree -n 1
	refused 3 'parse grew from 20.00% to 30.00%' new --diff old --fail-above 5% --focus parse
	refused 0 "no function's share grew" new --diff old --fail-above 5% --ignore parse
	refused 0 "no function's share grew" new --diff old --fail-above 9%
	refused 0 "no function's share grew" old --diff old --fail-above 0
	printf 'main;parse 20\nmain;rest 80\n' >few
	refused 0 "no function's share grew" new --diff few --fail-above 0
	"$KTALLY" report new --diff old -o change.folded
	refused 3 parse change.folded --fail-above 5%
}

@test "--fail-above sees growth that is spread over callees, but not losses" {
	echo 'main;rest 10000' >old
	{ cat old && printf 'main;log;part%d 100\n' {1..20}; } >new
	refused 3 'log with its callees grew from 0.00% to 16.67%' new --diff old --fail-above 5%
	refused 3 'log with its callees grew' new --diff old --fail-above 5% --focus log
	{ cat old && echo '[lost] 5000'; } >lossy
	refused 0 "no function's share grew" lossy --diff old --fail-above 5%
}

@test "--fail-above leaves out the kernel's clearing of fresh pages, in both directions" {
	printf 'main;work 8000\nmain;fault;prep_new_page 20\n' >warm
	printf 'main;work 8000\nmain;fault;prep_new_page 3000\n' >cold
	refused 0 "no function's share grew" cold --diff warm --fail-above 5%
	refused 0 "no function's share grew" warm --diff cold --fail-above 5%
	refused 3 'prep_new_page grew' cold --diff warm --fail-above 5% --focus fault
}

@test "--fail-above does not pass what it cannot judge" {
	echo 'main 1' >one
	refused 1 'no samples that pass the filters' one --diff one --focus absent --fail-above 5%
	refused 2 '--fail-above must go with --diff' one --fail-above 5%
	refused 2 'takes 0 to 100' one --diff one --fail-above much
}

# bats test_tags=long
@test "a live heap has the noise of its sampling, and a rate only for what was allocated" {
	need_root
	need_tools python3
	"$KTALLY" record -q -e alloc --alloc-bytes 4K -o heap.pb.gz -- /usr/bin/python3 -c 'bytes(64 << 20)'
	# Each side has a variance of 2^21 for each of its 2^26 bytes, and the bound is 2.5 to 6 deviations.
	within "$(query '.functions | max_by(.self) | .self_noise / 16777216' heap.pb.gz --diff heap.pb.gz \
		--sample-type alloc_space)" 2.5 6
	refused 1 'inuse_space does not add up over time' heap.pb.gz --diff heap.pb.gz --rate
}
