#!/usr/bin/env bats
# Java's frames in the agent's windows.

load common
load agent
load java

setup() {
	agent_setup
}

teardown() {
	agent_teardown
}

# bats test_tags=long
@test "a JVM that starts later is named, in window after window" {
	need_tools java javac
	quick_javac "$WORKLOADS"/java/{Gate,Split}.java
	agent_names ';Split\.heavy' java -Xbatch -cp "$CLASSES" Split 60
	within "$(share '^clone.*;Split\.main' ';Split\.' <out.folded)" 80 100
}
