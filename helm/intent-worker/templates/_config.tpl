{{/* The text of worker.yaml. It never goes through `tpl`: braces in it are the user's. */}}
{{- define "intent-worker.config" -}}
{{- if and .Values.config .Values.configText }}
{{- fail "Give `config` or `configText`, not both." }}
{{- else if .Values.configText }}
{{- .Values.configText }}
{{- else }}
{{- $config := deepCopy (.Values.config | default dict) }}
{{- include "intent-worker.refuseRounded" (list "config" $config) }}
{{- /* Not in values.yaml, where Helm would mix these keys into the user's own provider. */}}
{{- if not $config.providers }}
{{- $openai := dict "kind" "openai" "api_key_env" "OPENAI_API_KEY" "model" "gpt-6-luna" }}
{{- $_ := set $config "providers" (dict "default" $openai) }}
{{- end }}
{{- $_ := set $config "kafka" (merge ($config.kafka | default dict) (dict "bootstrap_servers" "kafka:9092")) }}
{{- toYaml $config | printf "%s\n" }}
{{- end }}
{{- end }}

{{/* Helm reads every number of a values file as a float, which holds integers below 2^53. */}}
{{- define "intent-worker.refuseRounded" -}}
{{- $at := first . }}
{{- $value := last . }}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) }}
{{- range $key, $inner := $value }}
{{- include "intent-worker.refuseRounded" (list (printf "%s.%v" $at $key) $inner) }}
{{- end }}
{{- else if and (kindIs "float64" $value) (or (ge $value 9007199254740992.0) (le $value -9007199254740992.0)) }}
{{- fail (printf "%s: Helm rounds a number this large. Give the configuration as text, in `configText`." $at) }}
{{- end }}
{{- end }}

{{- define "intent-worker.refuseSecrets" -}}
{{- $advice := "would put a secret in a ConfigMap. Use a `*_env` or `*_file` key, or set it through `secrets.env`." }}
{{- $addresses := dict "memory.url" (.memory | default dict).url "schema_registry.url" (.schema_registry | default dict).url }}
{{- $store := (.store | default dict).url | toString }}
{{- if regexMatch `://[^/@]*:[^/@]+@|[?&]password=` $store }}
{{- fail (printf "The password in store.url %s" $advice) }}
{{- end }}
{{- range $name, $provider := .providers }}
{{- $provider = $provider | default dict }}
{{- range $header, $_ := $provider.headers }}
{{- if regexMatch `(?i)^((proxy-)?authorization|(x-(goog-)?)?api-key)$` $header }}
{{- fail (printf "providers.%s.headers.%s %s" $name $header $advice) }}
{{- end }}
{{- end }}
{{- range $key := list "base_url" "proxy" }}
{{- $_ := set $addresses (printf "providers.%s.%s" $name $key) (get $provider $key) }}
{{- end }}
{{- end }}
{{- range $at, $address := $addresses }}
{{- if regexMatch `://[^/@]*:[^/@]+@` (toString $address) }}
{{- fail (printf "The password in %s %s" $at $advice) }}
{{- end }}
{{- end }}
{{- end }}

{{/* What the chart needs to know of the configuration, with the worker's defaults, as JSON. */}}
{{- define "intent-worker.facts" -}}
{{- $config := include "intent-worker.config" . | fromYaml }}
{{- with $config.Error }}
{{- fail (printf "configText is not a YAML mapping: %s" .) }}
{{- end }}
{{- include "intent-worker.refuseSecrets" $config }}
{{- $kafka := $config.kafka | default dict }}
{{- $http := merge (dict) ($config.http | default dict) (dict "host" "0.0.0.0") }}
{{- $port := dig "port" 9464 $http | int }}
{{- $loopback := `^(127\.|localhost$|::1$)` }}
{{- if or (eq $port 0) (regexMatch $loopback (toString $http.host)) }}
{{- fail "Probes need a fixed http.port, and an http.host that is not loopback. Leave both out." }}
{{- end }}
{{- $api := dict }}
{{- if kindIs "map" $config.http_api }}
{{- $api = merge (dict) (pick $config.http_api "host") (dict "host" "0.0.0.0" "port" (dig "port" 8080 $config.http_api | int)) }}
{{- if not (or $config.http_api.token_env $config.http_api.token_file) }}
{{- fail "http_api gets a Service, so it needs a bearer token: give token_env with `secrets.env`, or token_file with `secrets.files`." }}
{{- end }}
{{- if or (not $api.port) (eq (int $api.port) $port) (regexMatch $loopback (toString $api.host)) }}
{{- fail "The Service needs a fixed http_api.port that is not http.port, and an http_api.host that is not loopback. Leave both out." }}
{{- end }}
{{- end }}
{{- $routes := dict }}
{{- range $name, $route := $config.routes | default (dict "default" dict) }}
{{- $route = $route | default dict }}
{{- $_ := set $routes $name (dict
      "topic" ($route.requests | default "intents.requests")
      "retry" $route.retry
      "group" ($route.group_id | default $kafka.group_id | default "intent-worker")
      "concurrency" ($route.concurrency | default 256)
      "start" ($route.start | default "earliest" | toString | lower)) }}
{{- end }}
{{- toJson (dict
      "host" $http.host
      "port" $port
      "api" $api
      "shutdown" (include "intent-worker.seconds" (dig "shutdown_timeout" 60 $config))
      "servers" ($kafka.bootstrap_servers | default "127.0.0.1:9092" | join "," | nospace)
      "delivery" ($kafka.delivery | default "at_least_once" | lower)
      "security" ($kafka.security | default dict)
      "routes" $routes) }}
{{- end }}

{{/* A duration of the worker's, in whole seconds, rounded up. */}}
{{- define "intent-worker.seconds" -}}
{{- $written := toJson . | trimAll `"` | nospace }}
{{- if not (regexMatch `^\d+(\.\d+)?(ms|s|m|h|d)?$` $written) }}
{{- fail (printf "shutdown_timeout: %s is not a duration such as 250ms, 20s, 5m, 1h or a number of seconds." $written) }}
{{- end }}
{{- $unit := get (dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400) (regexFind `[a-z]+` $written | default "s") }}
{{- mulf (regexFind `[\d.]+` $written) $unit | ceil | int64 }}
{{- end }}
