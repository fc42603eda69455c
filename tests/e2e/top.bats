# ktally top, as a user sees it in tmux. Its shell is sh, which unlike bash repairs no terminal.
# jobs: 2
load common
load record

gated='' top=''

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	build_workload burn burn.c
	build_workload whom whom.c
	export PATH=$PWD:$PATH LC_ALL=C.UTF-8
}

setup() {
	need_root
	need_tools tmux pgrep setpriv
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	local server
	if server=$(terminal display -p '#{pid}' 2>/dev/null); then
		terminal capture-pane -p
		terminal kill-server
		eventually has_ended "$server"
		[ -z "$top" ] || eventually has_ended "$top"
	fi
	stop_started
}

has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

terminal() {
	tmux -u -S socket -f /dev/null "$@" 3>&- 4>&-
}

press() {
	terminal send-keys "$@"
}

shows() {
	terminal capture-pane -p | grep -qE -- "$1"
}

lacks() {
	! shows "$1"
}

# rows: the names in the list, and its headings.
rows() {
	terminal capture-pane -p | sed -n '4,$p' | grep '^ *[0-9]*\.[0-9]%\|^ \{20\}' | cut -c27-75 | xargs
}

rows_are() {
	[ "$(rows)" = "$1" ]
}

# Whether the alternate screen is on, the cursor visible, and the keypad in its special mode.
state_is() {
	[ "$(terminal display -p '#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}')" = "$1" ]
}

open_terminal() {
	terminal new -d -x 100 -y 20 'ulimit -c 0; PS1="$ " exec sh -i'
	press 'stty -g >modes' Enter
	eventually test -s modes
}

# start_top ARGUMENTS: as $top, typed into the shell.
start_top() {
	[ -e modes ] || open_terminal
	press -l "sh -c 'echo \$\$ >pid; exec \"\$0\" top \"\$@\"' $KTALLY $1"
	press Enter
	eventually shows '^last .* samples'
	top=$(cat pid)
	eventually state_is 101
}

has_its_modes() {
	stty -g -F "$(terminal display -p '#{pane_tty}')" | cmp -s - modes
}

# is_back STATUS: the shell has its terminal as it was.
is_back() {
	eventually state_is 010
	eventually has_its_modes
	rm -f status
	press 'echo $? >status' Enter
	eventually test -s status
	[ "$(cat status)" = "$1" ]
}

# Three functions make 100 calls each: first() and second() in two threads, and third() in a child.
show_calls() {
	start_top "-e syscalls:sys_enter_getppid,emulation-faults --no-lines --window 1h -- whom pair 0"
	eventually shows '\[ended\]'
}

@test "the list can be sorted, filtered and opened, and q quits with 0" {
	show_calls
	eventually shows '300 samples, 0 lost; syscalls:sys_enter_getppid 300$'
	eventually rows_are 'first second third partner'
	eventually shows '^ 33.3% +33.3% +100  first +whom$'
	press s
	eventually rows_are 'partner first second third'
	press s
	eventually rows_are 'first partner second third'
	press / I R
	eventually rows_are 'first third'
	press Enter Down Enter
	eventually rows_are 'third is called by partner'
	press Enter
	eventually rows_are 'partner calls first second third'
	press Left Left
	eventually rows_are 'first third'
	press Left K / g e t p p Enter
	eventually shows '100.0% +0  [_a-zA-Z]*getppid +libc'
	press e
	eventually shows 'emulation-faults 0$'
	press '?'
	eventually shows 'sort by self, total or name'
	press q
	is_back 0
}

@test "it lists processes and threads, and saves what is in view" {
	show_calls
	press w C-u all.pb.gz Enter
	eventually shows '^wrote all.pb.gz'
	"$KTALLY" report all.pb.gz -o all.folded
	[ "$(count getppid <all.folded)" = 300 ]

	press b
	eventually shows '66.7% +200  whom \([0-9]+\)'
	press Down Enter
	eventually rows_are 'third partner'
	press w C-u x.data Enter
	eventually shows "needs each sample's time"
	press C-u no/folder.folded Enter
	eventually shows 'No such file'
	press C-u /dev/stdout Enter
	eventually shows 'name a regular file'
	press C-u all.folded Enter
	eventually shows 'that file exists'
	[ "$(count getppid <all.folded)" = 300 ]
	press Enter
	eventually shows '^wrote all.folded'
	[ "$(count getppid <all.folded) $(count ';third;' <all.folded)" = '100 100' ]
	[ ! -e x.data ]
}

# bats test_tags=long
@test "a pause holds the view while sampling goes on, and old samples leave it" {
	start_ready whom pair 0
	start_top "-e syscalls:sys_enter_getppid --window 1h -p $gated"
	eventually shows 'No samples'
	press p
	eventually shows '\[paused\]'
	open_gate
	eventually shows '\[ended\]'
	shows ' 0 samples'
	press Space
	eventually shows ' 300 samples'
	press q
	is_back 0

	start_ready sh -c 'echo ready; read -r _; exec burn deep 120'
	start_top "--window 1s --no-lines -p $gated"
	open_gate
	eventually shows ' bottom '
	kill -STOP "$gated"
	eventually shows '^No samples'
}

@test "it fits every size of the terminal" {
	show_calls
	terminal resize-window -x 30 -y 6
	eventually shows '^ 33.3%  33.3%  first$'
	press End
	eventually shows 'partner$'
	eventually lacks first
	terminal resize-window -x 1 -y 1
	press Home
	terminal resize-window -x 200 -y 50
	eventually shows 'first {130,}whom$'
	ends_with_keys() { terminal capture-pane -p | sed -n 50p | grep '^q quit'; }
	eventually ends_with_keys
}

@test "the terminal is given back for Ctrl-Z, and after each way to end" {
	start_ready whom pair 0
	start_top "-p $gated"
	press C-z
	is_back 148
	press bg Enter
	eventually grep -q '^State:.S' "/proc/$top/status"
	is_back 0
	press fg Enter
	eventually state_is 101
	press '?'
	eventually shows 'sort by self'
	press C-c
	is_back 0

	for end in TERM:0 QUIT:131 USR1:138; do
		start_top "-p $gated"
		kill "-${end%:*}" "$top"
		is_back "${end#*:}"
	done
	press "$KTALLY top -- ./missing" Enter
	eventually shows 'cannot run ./missing'
	is_back 1
	press "$KTALLY top -d 0.1 -p $gated" Enter
	eventually shows '^No samples'
	eventually shows '^\$ *$'
	is_back 0
}

@test "it ends with its terminal, even if SIGHUP is ignored, and its command ends with it" {
	open_terminal
	press "trap '' HUP" Enter
	start_top '-- sh -c "echo noise; exec sleep 600"'
	command=$(pgrep -P "$top")
	lacks noise
	terminal kill-server
	eventually has_ended "$top"
	eventually has_ended "$command"
}

# bats test_tags=long
@test "lost samples and busy children are pointed out" {
	start_ready whom pair 0
	start_top "-e syscalls:sys_enter_getppid --ring-kb 4 --map-entries 1 --window 1h -p $gated"
	kill -STOP "$top"
	eventually grep -q '^State:.T' "/proc/$top/status"
	open_gate
	wait "$gated"
	press fg C-j
	eventually shows '\[ended\]'
	eventually shows ' [1-9][0-9]* lost'
	eventually shows '% .* \[lost\]'
	eventually shows '^Samples were lost because .* raise --'
	press q
	is_back 0

	start_ready sh -c 'setpriv --pdeathsig KILL burn deep 120 & echo ready; wait'
	start_top "-p $gated"
	eventually shows 'children are busy'
	press q
	hints() { terminal capture-pane -pJ | grep -q 'top --descendants -p'; }
	eventually hints
}

@test "names are text, whatever bytes they have" {
	need_tools objcopy
	objcopy --redefine-sym $'first=\e]2;taken\a\e[2J%s%n\xff\u202e\u4e16\u754c' "$BATS_FILE_TMPDIR/whom" $'a\eb'
	ln -s $'a\eb' program
	start_top "-e syscalls:sys_enter_getppid --window 1h -- ./program pair 0"
	eventually shows '\[ended\]'
	eventually shows $'  \\?]2;taken\\?\\?\\[2J%s%n\ufffd\\?\u4e16\u754c +a\\?b$'
	[ "$(terminal display -p '#{pane_title}')" != taken ]
	press Enter
	eventually shows 'is called by'
}

@test "without a terminal it prints the list once, and other commands do not load ncurses" {
	run -0 --separate-stderr "$KTALLY" top -e syscalls:sys_enter_getppid -- whom pair 0 </dev/null
	# shellcheck disable=SC2154
	[[ $stderr = *'no live view, because standard output is no terminal'* ]]
	[[ $output = *'300 samples, 0 lost'*' 33.3%  33.3%        100  first  whom'* ]]
	run -0 "$KTALLY" top --name "kt$SRANDOM" -d 0.1
	[[ $output = *'No process matches'* ]]
	run -7 "$KTALLY" top -- sh -c 'exit 7'
	run -2 "$KTALLY" top
	run -2 "$KTALLY" top --window 0 -p $$

	open_terminal
	# One sample's rows would push these messages off the screen.
	press "for type in unheard-of dumb; do TERM=\$type $KTALLY top -- true; done 2>log; touch over" Enter
	eventually test -e over
	grep "TERM='unheard-of' is not known here" log
	grep "TERM='dumb' cannot move the cursor" log
	ldd "$KTALLY" >libraries
	run -1 grep -E 'curses|tinfo' libraries
}
