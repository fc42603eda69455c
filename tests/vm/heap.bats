# Heap profiles and uprobes on each kernel, whose verifier and uprobes differ.
# guest-files: tests/e2e/record.bash
# guest-workload: scenes heap/scenes.c -fno-builtin -fno-ipa-cp -fno-ipa-icf

load ../e2e/common
load ../e2e/record

# bats test_tags=on_5_10,not_on_6_12
@test "each allocation and each call is counted, with its whole stack" {
	cd "$BATS_TEST_TMPDIR"
	TMPDIR=$PWD record -e alloc,uprobe:scenes:in_child --alloc-bytes 1 --ring-kb 4096 --no-lines \
		-o out.pb.gz -- scenes family
	stat_of '.lost == 0 and .lost_frees == 0 and .truncated == 0'
	"$KTALLY" report out.pb.gz --format folded | tee in_use
	[ "$(count '^_start;.*;main;in_child$' <in_use)" = 2222 ]
	[ "$(count '^_start;.*;main;after_exec$' <in_use)" = 5555 ]
	[ "$(count ';(inherited|before_exec)$' <in_use)" = 0 ]
	"$KTALLY" report out.pb.gz --sample-type uprobe:scenes:in_child --format folded >calls
	[ "$(count '^_start;.*;main;in_child$' <calls)" = 1 ]
}
