# shellcheck shell=bash disable=SC2034,SC2154
APPLICATION=Tomcat
RIVAL=JFR
WHOLE='^clone3?;.*;java\.lang\.Thread\.run[; ]'
# Leaves out the JVM's compilers and collectors, whose threads run no Java.
AMONG='^\[truncated\]|;JavaCalls::call'
WARM_UP=15
JARS=/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/jakarta-annotation-api.jar

start_application() {
	need_tools java javac jcmd
	javac -proc:none -cp "$JARS" -d . "$WORKLOADS/java/applications/Shop.java"
	launch java -Xmx256m -cp "$JARS:." Shop
	eventually grep -qs '^http://' output
	url=$(grep '^http://' output)
}

pace() {
	requests_per_second "$url/"
}

# JFR runs within the JVM, and ends by itself.
attach_rival() {
	jcmd "$target" JFR.start settings=none "duration=${LENGTH}s" filename=rival.jfr \
		+jdk.ExecutionSample#enabled=true "+jdk.ExecutionSample#period=$((1000 / HZ))ms"
}
