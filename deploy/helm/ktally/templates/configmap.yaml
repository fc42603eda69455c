apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ktally.metadata" . | nindent 2 }}
data:
  agent.conf: |
    {{- include "ktally.settings" . | nindent 4 }}
  {{- if .Values.consent }}
  perf_profile_collection_enabled.txt: ""
  {{- end }}
