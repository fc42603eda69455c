apiVersion: v2
name: ktally
description: The ktally continuous profiler, with one agent on each node
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
