# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=java.bash
. "$FILES/java.bash"
APPLICATION=javac
WHOLE='^clone3?;.*;Compile\.main[; ]'
WARM_UP=8

start_application() {
	need_tools java javac jcmd
	javac -proc:none -d . "$WORKLOADS/java/applications/Compile.java"
	launch java -Xmx256m Compile -proc:none -encoding UTF-8 -d classes "$WORKLOADS"/java/*.java
	eventually grep -qs compiled output
}

pace() {
	lines_per_second
}
