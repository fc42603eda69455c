apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ktally.metadata" . | nindent 2 }}
{{- if .Values.kubernetes.enabled }}
{{- $role := printf "%s:%s" .Release.Namespace .Release.Name | quote }}
---
# The agent asks only for its node's pods, but RBAC cannot hold it to that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "ktally.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "ktally.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
