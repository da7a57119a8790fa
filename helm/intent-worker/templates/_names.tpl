{{- define "intent-worker.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* KEDA puts nine characters before this name, and the result must fit a label's 63. */}}
{{- define "intent-worker.fullname" -}}
{{- $name := include "intent-worker.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- if regexMatch `^\d` $joined }}{{/* A release's name may start with a digit; a Service's may not. */}}
{{- $joined = printf "%s-%s" $name .Release.Name }}
{{- end }}
{{- .Values.fullnameOverride | default $joined | replace "." "-" | trunc 54 | trimAll "-" }}
{{- end }}

{{- define "intent-worker.selector" -}}
app.kubernetes.io/name: {{ include "intent-worker.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes `root`, and optionally a `name` or `suffix`, `namespace`, `labels`, `annotations`. */}}
{{- define "intent-worker.metadata" -}}
{{- $root := .root }}
{{- $labels := include "intent-worker.selector" $root | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- $_ = set $labels "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- $_ = set $labels "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
metadata:
  name: {{ .name | default (list (include "intent-worker.fullname" $root) .suffix | compact | join "-") | quote }}
  namespace: {{ .namespace | default $root.Release.Namespace | quote }}
  labels: {{- merge $labels (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "intent-worker.serviceAccount" -}}
{{- $account := .Values.serviceAccount }}
{{- $account.name | default (ternary (include "intent-worker.fullname" .) "default" $account.create) }}
{{- end }}

{{- define "intent-worker.image" -}}
{{- $image := .Values.image }}
{{- if $image.digest }}
{{- printf "%s@%s" $image.repository $image.digest }}
{{- else }}
{{- printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{/*
A ConfigMap's value that holds exactly this text. A block reads well in a diff, but cannot carry
every character or ending, and Helm deletes the words "<no value>" from whatever it renders.
*/}}
{{- define "intent-worker.verbatim" -}}
{{- $printable := not (regexMatch `[^\pL\pM\pN\pP\pS \n]|<no value>` .) }}
{{- if and $printable (regexMatch `^\S` .) (regexMatch `\S\n$` .) -}}
| {{- trimSuffix "\n" . | nindent 4 }}
{{- else -}}
{{ quote . | replace "<" `\x3c` }}
{{- end }}
{{- end }}
