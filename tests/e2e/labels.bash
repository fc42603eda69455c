# Workloads in cgroups that look like those of containers, and the labels that they get.
# shellcheck shell=bash disable=SC2034

# container_id NUMBER
container_id() {
	printf 'c0ffee%02d%056d' "$1" 0
}

# pod_uid NUMBER
pod_uid() {
	printf '11111111-2222-3333-4444-%012d' "$1"
}

# pod_cgroup NUMBER: of the one container of that pod.
pod_cgroup() {
	echo "$CGROUP/kubepods/pod$(pod_uid "$1")/$(container_id "$1")"
}

# start_in CGROUP_FOLDER [NAME [CPU_SECONDS]]: as a runtime does, it runs the load only once it is in
# the cgroup. Sets TARGET.
start_in() {
	local program=$PWD/${2:-agent_load}
	mkdir -p "$1"
	[ -e "$program" ] || cp "$LOAD" "$program"
	CGROUP=$1 background in_cgroup "$program" "${@:3}"
	TARGET=$!
	eventually test "/proc/$TARGET/exe" -ef "$program"
}

# docker_container NUMBER NAME [LABELS_JSON]: in the folder docker.
docker_container() {
	local id
	id=$(container_id "$1")
	mkdir -p "docker/containers/$id"
	echo "{\"ID\": \"$id\", \"Name\": \"/$2\", \"Config\": {\"Labels\": ${3:-null}}}" \
		>"docker/containers/$id/config.v2.json"
}

# values_of LABEL [REPORT_OPTION...]: those that the spool's samples have, sorted, on one line.
values_of() {
	"$KTALLY" report spool --json -n 0 --by "$@" 2>/dev/null | gojq -r '[.groups[].name] | sort | join(" ")'
}

# has_values LABEL VALUES [REPORT_OPTION...]
has_values() {
	[ "$(values_of "$1" "${@:3}")" = "$2" ] || { sleep 0.15 && false; }
}

# skipped CAUSE
skipped() {
	metric "ktally_samples_skipped_total{cause=\"$1\"}"
}

# Waits until some more samples have been dropped.
wait_for_drops() {
	eventually metric_reaches 'ktally_samples_skipped_total{cause="dropped"}' $(($(skipped dropped) + 20))
}

# Leaves in the spool only windows that began after this call.
forget_windows() {
	next_round
	next_round
	rm spool/*.pb.gz
}

# make_certificate NAME: NAME.crt and NAME.key, for loopback.
make_certificate() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" \
		-addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.crt" 2>/dev/null
}

# replace FILE TEXT: in one step, as the kubelet does.
replace() {
	echo "$2" >"$1.new"
	mv "$1.new" "$1"
}
