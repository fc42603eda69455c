# An agent beside an application. It sees the pod's processes and no others.
# Set both images, and push_url. The namespace must admit these capabilities.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: example
  template:
    metadata:
      labels:
        app.kubernetes.io/name: example
    spec:
      shareProcessNamespace: true
      containers:
        - name: example
          image: example:1.0
      # An init container with restartPolicy Always starts before the application and ends after it.
      initContainers:
        - name: ktally
          image: ktally:0.1.0
          restartPolicy: Always
          args:
            - agent
            - --set=require_opt_in=0
            - --set=push_url=http://pyroscope.pyroscope:4040
            - --set=service=example
            - --set=host=$(NODE_NAME)
            - --set=label.namespace=$(POD_NAMESPACE)
            - --set=label.pod=$(POD_NAME)
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Nodes with kernel.perf_event_paranoid above 2, as on Debian, need SYS_ADMIN too.
              # So does the event alloc.
              # Nodes with Linux 5.10 need SYS_RESOURCE, to lift the limit on locked memory.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, CHECKPOINT_RESTORE]
            # Older default profiles allow perf_event_open only with SYS_ADMIN.
            seccompProfile:
              type: Unconfined
          volumeMounts:
            - { name: spool, mountPath: /var/lib/ktally }
      volumes:
        - name: spool
          emptyDir: { sizeLimit: 300Mi }
