# Shared by the tests of PHP's frames.
# shellcheck shell=bash disable=SC2034,SC2154

SCENES=$WORKLOADS/php/scenes.php
# Built-in functions have no file. That of the action is left out.
SCRIPT_FRAME='(\.php|d code):[0-9]+$|^(array_map|usort|(Fiber|Generator)::[a-z]+)$'
OPCACHE=(-d opcache.enable_cli=1 -d opcache.file_update_protection=0)
JIT=(-d opcache.jit_buffer_size=8M -d opcache.jit_hot_func=1 -d opcache.jit_hot_loop=1)

# use_php [VERSION]: sets PHP to a command that has loaded OPcache, and ALL_SCENES to those that it
# can play. Without a version, that is Debian's, which is stripped.
use_php() {
	ALL_SCENES=(methods generators callbacks names remade)
	if (($#)); then
		use_runtime php "$1"
		PHP=("$RUNTIME/bin/php" -n)
	else
		need_tools php8.2
		PHP=(php8.2 -n -d extension=posix)
	fi
	case ${1:-8.2} in
	7.4 | 8.0) ;;
	8.1) ALL_SCENES+=(fibers) ;;
	*) ALL_SCENES+=(fibers forks) ;;
	esac
	[ "${1:-}" = 8.5 ] || PHP+=(-d zend_extension=opcache)
}

# play EVENT ACTION SCENE...: records scenes.php.
play() {
	record_event "$1" "${PHP[@]}" "$SCENES" "${@:2}"
}

# In each stack of an action, PHP's frames follow each call of execute_ex(), and nothing else. The
# callers of a fiber are on another C stack, and come first.
loops_hold_the_frames() {
	stacks out.pb.gz -lines -noinlines | grep -F ";$(sed 's/.*;//; q' expected);" |
		FRAME="$SCRIPT_FRAME|^(posix_getppid|u?sleep|hash_pbkdf2)\$" awk -F ';' '{
		for (i = 2; i < NF; i++)
			if ($(i - 1) !~ ENVIRON["FRAME"] &&
			    ($i ~ ENVIRON["FRAME"]) != ($(i - 1) ~ /^execute_ex/)) {
				print "out of place: " $i " in " $0
				bad = 1
			}
	} END { exit bad || !NR }'
}

# A tracepoint makes one sample of each action, so that none may be missing or wrong.
every_scene_is_right() {
	play "$CALL" getppid "${ALL_SCENES[@]}" deep
	counts_match
	loops_hold_the_frames
	[ "$(stat_of .script_stacks.whole)" = "$(wc -l <expected)" ]
	accounts_add_up
	no_warnings
}
