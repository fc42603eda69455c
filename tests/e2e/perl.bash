# Shared by the tests of Perl's frames.
# shellcheck shell=bash disable=SC2034,SC2154

SCENES=$WORKLOADS/perl/scenes.pl
PERL_FRAME='(\.p[lm]|\(eval [0-9]+\)):[0-9]+$'
# caller() does not list the blocks of a sort or a pattern, which are (sort) and (regex) here.
SCRIPT_FRAME="^([^(]|\\((main|eval|require)).*$PERL_FRAME"
ALL_SCENES=(methods callbacks extension files names remade threads forks ending)
PERL=(/usr/bin/perl)

# use_perl VERSION: without it, PERL is Debian's, which is static and stripped.
use_perl() {
	use_runtime perl "$1"
	PERL=("$RUNTIME/bin/perl")
}

# play EVENT ACTION SCENE...: records scenes.pl.
play() {
	record_event "$1" "${PERL[@]}" "$SCENES" "${@:2}"
}

# In each stack of an action, Perl's frames follow only its loop. Each loop has some, except the first of
# the two that FETCH has.
loops_hold_the_frames() {
	stacks out.pb.gz -lines -noinlines | grep -F ";$(sed 's/.*;//; q' expected);" |
		FRAME=$PERL_FRAME awk -F ';' '{
		for (i = 2; i < NF; i++) {
			is_loop = $(i - 1) ~ /^Perl_runops_standard/
			if ($(i - 1) ~ ENVIRON["FRAME"] || ($i ~ ENVIRON["FRAME"]) == is_loop ||
			    (is_loop && /;Shop::Cart::FETCH /))
				continue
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
	[ "$(count ';main::callbacks;.*Perl_runops_standard;\(sort\);main::act;' <out.folded)" = 1 ]
	[ "$(count ';main::callbacks;.*Perl_runops_standard;\(regex\);main::act;' <out.folded)" = 1 ]
	# FETCH has two loops, and neither may get the frames of the operator that it calls.
	[ "$(count '::FETCH;.*;Perl_amagic_call;Perl_runops_standard;Shop::Cart::__ANON__;' <out.folded)" = 1 ]
	[ "$(stat_of .script_stacks.whole)" = "$(wc -l <expected)" ]
	accounts_add_up
	no_warnings
}
