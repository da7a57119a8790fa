{{- $dashboards := .Values.dashboards }}
{{- if $dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $suffix := base $path | trimSuffix ".json" | printf "dashboard-%s" }}
---
apiVersion: v1
kind: ConfigMap
data:
  {{- /* The sidecar writes all dashboards into one folder, each under its key. */}}
  intent-worker-{{ base $path }}: {{ include "intent-worker.verbatim" ($.Files.Get $path) }}
{{ include "intent-worker.metadata" (dict "root" $ "suffix" $suffix "namespace" $dashboards.namespace "labels" $dashboards.labels "annotations" $dashboards.annotations) }}
{{- end }}
{{- end }}
