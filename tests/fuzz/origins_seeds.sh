#!/bin/sh
set -eu
id=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef

# pod OWNER_KIND OWNER
pod() {
	printf '{"metadata": {"uid": "u", "name": "a-n", "resourceVersion": "1", "managedFields": [{}],
		"creationTimestamp": "2026-01-01T00:00:00Z", "labels": {"app": "a", "pod-template-hash": "5"},
		"annotations": {"ktally/profile": "\\"no"}, "ownerReferences": [{"controller": true, "kind": "%s", "name": "%s"}]},
		"status": {"containerStatuses": [{"name": "c", "containerID": "cri-o://%s"}]}}' "$1" "$2" $id
}

printf '{"kind": "PodList", "metadata": {"resourceVersion": "1"}, "items": [%s, %s]}' \
	"$(pod ReplicaSet a-5)" "$(pod Node n)" >"$1/list"
printf '{"type": "ADDED", "object": %s}\n{"type": "ERROR", "object": {"code": 410}}' \
	"$(pod Job a-29453760)" >"$1/watch"
printf '{"ID": "%s", "Name": "/a", "Config": {"Env": [], "Labels": {"com.docker.stack.namespace": "a",
	"com.docker.swarm.service.name": "a_b"}}}' $id >"$1/docker"
printf '[{"id": "1"}, {"id": "%s", "names": ["a"]}]' $id >"$1/podman"
printf '/user-1.slice/docker-%s.scope/k-pod%.32s.slice/crio-conmon-%s' $id $id $id >"$1/cgroup"
