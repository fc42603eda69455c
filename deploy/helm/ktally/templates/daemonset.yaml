apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "ktally.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "ktally.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        {{- include "ktally.labels" . | nindent 8 }}
      annotations:
        # New settings restart the agents.
        checksum/settings: {{ include "ktally.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      hostPID: true
      serviceAccountName: {{ .Release.Name | quote }}
      automountServiceAccountToken: {{ .Values.kubernetes.enabled }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: ktally
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [agent, -c, /etc/ktally/agent.conf, --set, host=$(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: {{ .Values.port }}
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, CHECKPOINT_RESTORE{{ range .Values.extraCapabilities }}, {{ . }}{{ end }}]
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
            {{- if .Values.secretName }}
            - { name: secret, mountPath: /etc/ktally-secret, readOnly: true }
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ .Release.Name | quote }} }
        - name: spool
          hostPath: { path: {{ .Values.spoolPath | quote }}, type: DirectoryOrCreate }
        - name: cgroups
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - name: container-logs
          hostPath: { path: /var/log/containers, type: DirectoryOrCreate }
        - name: pod-logs
          hostPath: { path: /var/log/pods, type: DirectoryOrCreate }
        {{- with .Values.secretName }}
        - name: secret
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
