{{- define "ktally.selector" -}}
app.kubernetes.io/name: ktally
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ktally.labels" -}}
{{ include "ktally.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "ktally.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ktally.labels" . | nindent 2 }}
{{- end }}

{{/* Numbers go through JSON, or a million would be written as 1e+06. */}}
{{- define "ktally.settings" -}}
config_directory=/etc/ktally
listen=0.0.0.0:{{ .Values.port }}
kubernetes={{ .Values.kubernetes.enabled }}
pod_labels={{ join "," .Values.kubernetes.podLabels }}
{{- range $key, $value := .Values.settings }}
{{ $key }}={{ kindIs "string" $value | ternary $value (toJson $value) }}
{{- end }}
{{- range $index, $rule := .Values.rules }}
rule.{{ add1 $index }}={{ $rule }}
{{- end }}
{{- end }}
