# Shared by the tests of Ruby's frames, on the host and in the guests.
# shellcheck shell=bash disable=SC2034,SC2154

# shellcheck source=script.bash
. "$ROOT/tests/e2e/script.bash"

SCENES=$WORKLOADS/ruby/scenes.rb
OPEN='Shop.open;Shop::Cart.open;Shop::Cart#total;Enumerable#each_entry;Array#each;'
YJIT=(--yjit --yjit-call-threshold=1)
LOOP=rb_vm_exec

ruby_setup() {
	script_setup
	build_workload relay.so ruby/relay.c -shared -fPIC
	use_ruby debian
}

# use_ruby VERSION: sets RUBY to "debian", or to one of those that tools/runtimes installs.
use_ruby() {
	RUNTIME=/usr
	[ "$1" = debian ] || use_runtime ruby "$1"
	need_tools "$RUNTIME/bin/ruby"
	RUBY=("$RUNTIME/bin/ruby" --disable-gems)
}

# use_changed_library COMMAND...: has RUBY use a copy of its library, which the command gets to change.
use_changed_library() {
	local library
	library=$(ldd "${RUBY[0]}" | awk '/libruby/ { print $3 }')
	mkdir lib
	ln -s "${library%/*}/ruby" lib # it finds the rest of Ruby beside itself
	cp "$library" lib
	"$@" "lib/${library##*/}"
	RUBY=(env "LD_PRELOAD=$PWD/lib/${library##*/}" "${RUBY[@]}")
}

# Turns 3.1 into 9.1.
pretend_future() {
	use_changed_library sed -Ei 's/\x003(\.1\.[0-9]\x00)/\x009\1/g'
}

# play EVENT [RUBY_OPTION...] SCRIPT ARGUMENT...
play() {
	record_event "$1" "${RUBY[@]}" "${@:2}"
}

# In place of script.bash's. Built-in methods have no place here, the stacks end at `act`, and
# classes are left out if `expected` has none, as up to 3.3.
backtraces() {
	stacks "${1:-out.pb.gz}" -lines -show='^\[ruby\]$|^relay$' "${@:2}" |
		LEAF=$(sed 's/.*;//; q' expected) awk '{
		count = $NF
		sub(/ [^ ]+$/, "")
		depth = split($0, frames, ";")
		stack = ""
		for (i = 1; i <= depth; i++) {
			frame = frames[i]
			sub(/ (<internal:.*|\[ruby\])$/, "", frame)
			sub(/^relay .*/, "relay", frame)
			name = place = frame
			sub(/ [^ ]*:[0-9]+$/, "", name)
			place = substr(frame, length(name) + 1)
			if (ENVIRON["LEAF"] !~ /^Object#/)
				sub(/[A-Z][^ #.]*[#.]/, "", name)
			stack = stack ";" name place
			if (name place == ENVIRON["LEAF"]) {
				counts[substr(stack, 2)] += count
				break
			}
		}
	} END { for (stack in counts) print stack, counts[stack] }' | sort
}
