# shellcheck shell=bash disable=SC2034,SC2154
APPLICATION='CommonMark with OPcache'
RIVAL=Excimer
WHOLE='^_start;.*;[{]main[}][; ]'

render() {
	need_tools php8.2
	[ -e /usr/share/php/League/CommonMark ] || missing 'needs php-league-commonmark'
	launch php8.2 -d opcache.enable_cli=1 "$WORKLOADS/php/render.php" "$ROOT/docs/usage.md" "$@"
	eventually test -s output
}

start_application() {
	render
}

start_with_rival() {
	render "$HZ"
}

pace() {
	lines_per_second
}
