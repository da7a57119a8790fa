{{/*
The configuration with the pod's INTENT_WORKER_ variables laid over it, as JSON. It serves the checks
of the store, so a switch whose value is in a Secret counts as on.
*/}}
{{- define "intent-worker.settings" -}}
{{- $settings := include "intent-worker.config" . | fromYaml }}
{{- $variables := dict }}
{{- range $name, $_ := .Values.secrets.env }}
{{- $_ := set $variables (lower $name) (printf "$(%s)" $name) }}
{{- end }}
{{- range .Values.extraEnv }}
{{- $_ := set $variables (lower .name) (ternary (printf "$(%s)" .name) (.value | default "") (hasKey . "valueFrom")) }}
{{- end }}
{{- /* In order of name, so that a key's own variable wins over JSON for its section. */}}
{{- range $name, $text := $variables }}
{{- if hasPrefix "intent_worker_" $name }}
{{- $path := trimPrefix "intent_worker_" $name }}
{{- $isHidden := regexMatch `^\$\(.*\)$` $text }}
{{- $isSwitch := regexMatch `^(journal|budgets(__.+)?|providers__.+__(batch(__.+)?|rate__shared))$` $path }}
{{- if or (not $isHidden) $isSwitch (has $path (list "store__url" "data_dir")) }}
{{- $parsed := printf `{"value": %s}` (ternary "true" $text (and $isHidden $isSwitch)) | fromJson }}
{{- $value := ternary $parsed.value $text (hasKey $parsed "value") }}
{{- /* The worker passes over a null for a whole section. */}}
{{- if or (contains "__" $path) (not (kindIs "invalid" $value)) }}
{{- range reverse (splitList "__" $path) }}
{{- $value = dict . $value }}
{{- end }}
{{- include "intent-worker.overlay" (list $settings $value) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $settings }}
{{- end }}

{{/* Changes the first mapping. Sprig's merges would not let `false` replace a value. */}}
{{- define "intent-worker.overlay" -}}
{{- $base := first . }}
{{- range $key, $value := last . }}
{{- range $written := keys $base }}
{{- if eq ($written | lower | replace "-" "_") $key }}{{ $key = $written }}{{ end }}
{{- end }}
{{- if and (kindIs "map" $value) (kindIs "map" (get $base $key)) }}
{{- include "intent-worker.overlay" (list (get $base $key) $value) }}
{{- else }}
{{- $_ := set $base $key $value }}
{{- end }}
{{- end }}
{{- end }}
