# ktally as users get it: installed, packaged, and built from a clone.

load common

# All of it comes from one clone of the last commit, built without optimization to save time.
setup_file() {
	# This version of bats cannot skip from here.
	if [ ! -e "$ROOT/.git" ] || [[ $KTALLY = */san/* ]] || ! command -v help2man; then
		return 0
	fi
	export CLONE=$BATS_FILE_TMPDIR/clone STAGE="$BATS_FILE_TMPDIR/staged here"
	export INSTALLED=$STAGE/opt/k GIT_CONFIG_GLOBAL=$BATS_FILE_TMPDIR/gitconfig
	git config --global --add safe.directory "$ROOT"
	git config --global --add safe.directory "$ROOT/.git"
	git clone -q --depth 1 "file://$ROOT" "$CLONE"
	make_clone install DESTDIR="$STAGE" PREFIX=/opt/k
}

setup() {
	need_tools git help2man dpkg-deb dpkg-shlibdeps man
	[ -e "$ROOT/.git" ] || skip "not a git checkout"
	[[ $KTALLY != */san/* ]] || skip "does not use the sanitized build"
	cd "$BATS_TEST_TMPDIR" || return
}

make_clone() {
	make -s -C "$CLONE" -j"$(nproc)" CFLAGS=-O0 WARNINGS= "$@"
}

records_a_profile() {
	need_root
	"$1" record -F 999 -o out.folded -- /usr/bin/python3 -c "sum(range(20_000_000))"
	within "$(share 'Py_BytesMain;' <out.folded)" 50 100
}

commands() {
	"$INSTALLED/bin/ktally" --help | awk '/^  [a-z]+ / { print $1 }'
}

# completions WORD...: what Tab offers for the last word.
completions() {
	# shellcheck source=/dev/null
	. "$INSTALLED/share/bash-completion/completions/ktally"
	COMP_WORDS=(ktally "$@") COMP_CWORD=$#
	_ktally "$INSTALLED/bin/ktally" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	echo "${COMPREPLY[*]}"
}

@test "--version names the commit" {
	run -0 "$INSTALLED/bin/ktally" --version
	[[ $output = "ktally "*" ($(git -C "$CLONE" rev-parse --short=12 HEAD))" ]]
}

@test "built from a clone, ktally records a profile" {
	records_a_profile "$CLONE/build/ktally"
}

@test "installed, ktally records a profile" {
	[ "$INSTALLED/bin/perf_to_profile" -ef "$INSTALLED/bin/ktally" ]
	run -1 grep -rlF -e "$CLONE" -e "$STAGE" "$STAGE"
	records_a_profile "$INSTALLED/bin/ktally"
}

@test "installed, ktally finds its agent in libexec" {
	[ ! -e "$INSTALLED/bin/ktally-agent" ]
	"$INSTALLED/bin/ktally" agent --check | grep -x require_opt_in=1
	[ "$(completions agent --che)" = --check ]
	run -1 grep -e debuginfod -e curl "$INSTALLED/lib/pkgconfig/ktally.pc"
}

@test "the systemd unit starts the installed program" {
	grep -q '^ExecStart=/opt/k/bin/ktally ' "$INSTALLED"/lib/systemd/system/*.service
}

@test "the package names its libraries, and its ktally records a profile" {
	make_clone deb DEB_DIR="$PWD"
	run -0 dpkg-deb --field ktally_*.deb Depends
	[[ $output = *'libc6 (>= '* && $output = *libbpf1* && $output = *libelf1* ]]
	[[ $output = *libcurl* && $output = *libmicrohttpd* && $output != *debuginfod* ]]
	dpkg-deb --field ktally_*.deb Recommends | grep -q libdebuginfod1
	[ -z "$(dpkg-deb --contents ktally_*.deb | awk '$2 != "root/root" || $6 !~ /^\.\/(usr\/|$)/')" ]
	dpkg-deb -x ktally_*.deb root
	[ -s root/usr/share/man/man1/ktally.1.gz ]
	root/usr/bin/ktally agent --check | grep -x require_opt_in=1
	records_a_profile root/usr/bin/ktally
}

@test "each command has a man page with all of its options" {
	for command in $(commands); do
		grep -qF "$command(1)" "$INSTALLED/share/man/man1/ktally.1"
		LC_ALL=C MANWIDTH=500 man --nh -l "$INSTALLED/share/man/man1/ktally-$command.1" >page
		for section in DESCRIPTION EXAMPLES 'EXIT STATUS'; do
			grep -qx "$section" page
		done
		(($(wc -w <page) > $("$INSTALLED/bin/ktally" "$command" --help | wc -w) + 50))
		grep -A1 '^SYNOPSIS' page | grep -qE "^ +ktally $command"
		for option in $("$INSTALLED/bin/ktally" "$command" --help | grep -oE -- '--[a-z-]+'); do
			grep -qF -- "$option" page
		done
	done
}

@test "bash completes commands, options and their values" {
	[ "$(completions rec)" = record ]
	[ "$(completions record --unw)" = --unwind ]
	[ "$(completions record --unwind '')" = 'auto fp' ]
	[ "$(completions record --unwind = f)" = fp ]
	[[ " $(completions record -p '') " = *" $$ "* ]]
	[[ " $(completions record -- mkdi) " = *' mkdir '* ]]
	[ -z "$(completions record -- ls --unw)" ]
}

@test "uninstall removes what install made, and nothing else" {
	cp -a "$STAGE" root
	touch root/opt/k/bin/other
	make_clone uninstall DESTDIR="$PWD/root" PREFIX=/opt/k
	[ "$(find root ! -type d -o -name ktally)" = root/opt/k/bin/other ]
}
