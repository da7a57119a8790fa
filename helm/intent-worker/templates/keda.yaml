{{- $keda := .Values.keda }}
{{- if $keda.enabled }}
{{- $facts := include "intent-worker.facts" . | fromJson }}
{{- $name := include "intent-worker.fullname" . }}
{{- if gt (int $keda.minReplicas) (int $keda.maxReplicas) }}
{{- fail "keda.minReplicas is above keda.maxReplicas." }}
{{- end }}
{{- if and $keda.authentication $keda.authenticationRef }}
{{- fail "Give `keda.authentication` or `keda.authenticationRef`, not both." }}
{{- end }}

{{- /* KEDA refuses a parameter that is both in a trigger and in its authentication. */}}
{{- $security := dict }}
{{- if not $keda.authenticationRef }}
{{- $protocol := $facts.security.protocol | default "PLAINTEXT" | upper }}
{{- if hasSuffix "SSL" $protocol }}
{{- $_ := set $security "tls" "enable" }}
{{- end }}
{{- if hasPrefix "SASL" $protocol }}
{{- $names := dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" "OAUTHBEARER" "oauthbearer" }}
{{- $_ := set $security "sasl" (get $names ($facts.security.mechanism | default "PLAIN" | upper)) }}
{{- end }}
{{- if and (or $security.sasl $facts.security.ca_file $facts.security.cert_file) (not $keda.authentication) }}
{{- fail "The brokers are secured, and KEDA connects to them itself: set `keda.authentication` or `keda.authenticationRef`." }}
{{- end }}
{{- range $parameter, $_ := $keda.authentication }}
{{- $_ := unset $security $parameter }}
{{- end }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "intent-worker.metadata" (dict "root" .) }}
spec:
  scaleTargetRef:
    name: {{ quote $name }}
  minReplicaCount: {{ int $keda.minReplicas }}
  maxReplicaCount: {{ int $keda.maxReplicas }}
  pollingInterval: {{ int $keda.pollingInterval }}
  cooldownPeriod: {{ int $keda.scaleDownWindow }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: {{ int $keda.scaleDownWindow }}
  triggers:
    {{- range $routeName, $route := $facts.routes }}
    {{- if not (and (kindIs "string" $route.topic) (kindIs "string" $route.group)) }}
    {{- fail (printf "Put quotes around the topic and group of the route %s: Helm does not read them as text." $routeName) }}
    {{- end }}
    {{- $metadata := dict
          "bootstrapServers" $facts.servers
          "consumerGroup" $route.group
          "topic" $route.topic
          "lagThreshold" ($keda.lagThreshold | default (mul 2 $route.concurrency) | int64 | toString)
          "offsetResetPolicy" (ternary "latest" "earliest" (eq $route.start "latest")) }}
    - type: kafka
      metadata: {{- merge (dict) $keda.triggerMetadata $security $metadata | toYaml | nindent 8 }}
      {{- if or $keda.authentication $keda.authenticationRef }}
      authenticationRef: {{- $keda.authenticationRef | default (dict "name" $name) | toYaml | nindent 8 }}
      {{- end }}
    {{- end }}
{{- with $keda.authentication }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
{{ include "intent-worker.metadata" (dict "root" $) }}
spec:
  secretTargetRef:
    {{- range $parameter, $secret := . }}
    - {parameter: {{ quote $parameter }}, name: {{ quote $secret.name }}, key: {{ quote $secret.key }}}
    {{- end }}
{{- end }}
{{- end }}
