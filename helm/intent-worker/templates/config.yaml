apiVersion: v1
kind: ConfigMap
data:
  worker.yaml: {{ include "intent-worker.verbatim" (include "intent-worker.config" .) }}
{{ include "intent-worker.metadata" (dict "root" . "suffix" "config") }}
