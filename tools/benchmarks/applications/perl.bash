# shellcheck shell=bash disable=SC2034,SC2154
APPLICATION='Pod::Man, the formatter of pod2man'
RIVAL='NYTProf, which times every call'
WHOLE='^_start;.*;[(]main[)][; ]'

format_pod() {
	launch /usr/bin/perl "$@" "$WORKLOADS/perl/manual.pl"
	eventually test -s output
}

start_application() {
	format_pod
}

start_with_rival() {
	need_tools nytprofhtml
	format_pod -d:NYTProf
}

pace() {
	lines_per_second
}
