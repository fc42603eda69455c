# One agent on each node, profiling all of it and pushing to Pyroscope.
# Set image to your build of deploy/Containerfile, and push_url to your server.
apiVersion: v1
kind: Namespace
metadata:
  name: ktally
  labels:
    # hostPID, hostPath and these capabilities are beyond the baseline standard.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ktally
  namespace: ktally
data:
  agent.conf: |
    config_directory=/etc/ktally
    push_url=http://pyroscope.pyroscope:4040
    # The port has no authentication, so it serves metrics and health alone.
    listen=0.0.0.0:7071
    serve_profiles=0
  # Consent. Remove this entry, and all agents stop sampling once the kubelet has passed that on.
  perf_profile_collection_enabled.txt: ""
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ktally
  namespace: ktally
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ktally
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ktally
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64 # or arm64: the CPU that the image is built for
      tolerations:
        - operator: Exists
      containers:
        - name: ktally
          image: ktally:0.1.0
          args: [agent, -c, /etc/ktally/agent.conf, --set, host=$(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 7071
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Nodes with kernel.perf_event_paranoid above 2, as on Debian, need SYS_ADMIN too.
              # So does the event alloc.
              # Nodes with Linux 5.10 need SYS_RESOURCE, to lift the limit on locked memory.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, CHECKPOINT_RESTORE]
            # The default AppArmor profile denies access to /proc for processes under other profiles.
            # Older default seccomp profiles allow perf_event_open only with SYS_ADMIN.
            appArmorProfile:
              type: Unconfined
            seccompProfile:
              type: Unconfined
          volumeMounts:
            - { name: config, mountPath: /etc/ktally, readOnly: true }
            - { name: spool, mountPath: /var/lib/ktally }
            - { name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true }
            - { name: container-logs, mountPath: /var/log/containers, readOnly: true }
            - { name: pod-logs, mountPath: /var/log/pods, readOnly: true }
      volumes:
        - name: config
          configMap: { name: ktally }
        - name: spool
          hostPath: { path: /var/lib/ktally, type: DirectoryOrCreate }
        - name: cgroups
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - name: container-logs
          hostPath: { path: /var/log/containers, type: DirectoryOrCreate }
        - name: pod-logs
          hostPath: { path: /var/log/pods, type: DirectoryOrCreate }
