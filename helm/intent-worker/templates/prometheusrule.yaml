{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "intent-worker.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec: {{- .Files.Get "alerts/rules.yaml" | required "The chart lacks alerts/rules.yaml." | nindent 2 }}
{{- end }}
