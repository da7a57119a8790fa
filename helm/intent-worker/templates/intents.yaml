{{- $intents := .Values.intents }}
{{- if and $intents.files $intents.existingConfigMap }}
{{- fail "Give `intents.files` or `intents.existingConfigMap`, not both." }}
{{- end }}
{{- if not $intents.existingConfigMap }}
{{- $files := dict }}
{{- range $key, $text := $intents.files }}
{{- $name := ternary $key (printf "%s.intent.yaml" $key) (regexMatch `\.intent\.(ya?ml|json)$` $key) }}
{{- if kindIs "invalid" $text }}
{{- /* null takes away a file that an earlier values file gave. */}}
{{- else if not (kindIs "string" $text) }}
{{- fail (printf "intents.files.%s must be text: put | after its name, or use --set-file, and write a dot in a name as \\. there. As YAML, Helm would turn `version: 1.10` into 1.1 and NO into false." $key) }}
{{- else if hasKey $files $name }}
{{- fail (printf "intents.files names %s twice." $name) }}
{{- else }}
{{- $_ := set $files $name $text }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
data:
  {{- range $name, $text := $files | default (dict "example.intent.yaml" (.Files.Get "files/example.intent.yaml")) }}
  {{ quote $name }}: {{ include "intent-worker.verbatim" $text }}
  {{- end }}
{{ include "intent-worker.metadata" (dict "root" . "suffix" "intents") }}
{{- end }}
