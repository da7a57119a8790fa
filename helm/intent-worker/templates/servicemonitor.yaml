{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "intent-worker.metadata" (dict "root" . "labels" $monitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "intent-worker.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      {{- omit $monitor "enabled" "labels" | toYaml | nindent 6 }}
{{- end }}
