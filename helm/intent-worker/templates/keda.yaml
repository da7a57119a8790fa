{{- $keda := .Values.keda }}
{{- if $keda.enabled }}
{{- $facts := include "intent-worker.facts" . | fromJson }}
{{- $name := include "intent-worker.fullname" . }}
{{- if gt (int $keda.minReplicas) (int $keda.maxReplicas) }}
{{- fail "keda.minReplicas is above keda.maxReplicas." }}
{{- end }}
{{- if and $facts.api (eq (int $keda.minReplicas) 0) }}
{{- fail "With http_api, keda.minReplicas must be 1 or more: only lag starts a pod, and a caller makes none." }}
{{- end }}
{{- if and $keda.authentication $keda.authenticationRef }}
{{- fail "Give `keda.authentication` or `keda.authenticationRef`, not both." }}
{{- end }}

{{- $security := dict }}
{{- $protocol := $facts.security.protocol | default "PLAINTEXT" | upper }}
{{- $mechanism := $facts.security.mechanism | default "PLAIN" | upper }}
{{- if hasSuffix "SSL" $protocol }}
{{- $_ := set $security "tls" "enable" }}
{{- end }}
{{- if hasPrefix "SASL" $protocol }}
{{- $names := dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" "OAUTHBEARER" "oauthbearer" "AWS_MSK_IAM" "oauthbearer" }}
{{- $_ := set $security "sasl" (get $names $mechanism) }}
{{- if eq $mechanism "AWS_MSK_IAM" }}
{{- $_ := merge $security (dict "saslTokenProvider" "aws_msk_iam" "awsRegion" $facts.security.region) }}
{{- end }}
{{- end }}
{{- if and (or $security.sasl $facts.security.ca_file $facts.security.cert_file) (not (or $keda.authentication $keda.authenticationRef)) }}
{{- fail "The brokers are secured, and KEDA connects to them itself: set `keda.authentication` or `keda.authenticationRef`." }}
{{- end }}

{{- /* KEDA refuses a parameter that is both in a trigger and in its authentication. */}}
{{- range $parameter, $_ := $keda.authentication }}
{{- $_ := unset $security $parameter }}
{{- end }}
{{- if and $keda.authenticationRef (ne (get $keda.authenticationRef "kind") "ClusterTriggerAuthentication") $security }}
{{- $given := lookup "keda.sh/v1alpha1" "TriggerAuthentication" .Release.Namespace $keda.authenticationRef.name | toJson }}
{{- range $parameter := keys $security }}
{{- if contains (printf `"parameter":%q` $parameter) $given }}
{{- $_ := unset $security $parameter }}
{{- end }}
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
        {{- if (include "intent-worker.store" . | fromJson).hasJobs }}
        {{- /* A job that ends moves the offset, and for one look all that waits in later jobs is lag. */}}
        scaleUp:
          stabilizationWindowSeconds: 60
        {{- end }}
        scaleDown:
          stabilizationWindowSeconds: {{ int $keda.scaleDownWindow }}
  triggers:
    {{- range $routeName, $route := $facts.routes }}
    {{- range $topic := compact (list $route.topic $route.retry) }}
    {{- if not (and (kindIs "string" $topic) (kindIs "string" $route.group)) }}
    {{- fail (printf "Put quotes around the topics and group of the route %s: Helm does not read them as text." $routeName) }}
    {{- end }}
    {{- /* One request that waits pins its partition's offset, and more pods would not move it. */}}
    {{- $metadata := merge (dict) $security (dict
          "bootstrapServers" $facts.servers
          "consumerGroup" $route.group
          "topic" $topic
          "lagThreshold" ($keda.lagThreshold | default (mul 2 $route.concurrency) | int64 | toString)
          "excludePersistentLag" "true"
          "offsetResetPolicy" (ternary "latest" "earliest" (and (eq $route.start "latest") (eq $topic $route.topic)))) }}
    {{- range $key, $value := $keda.triggerMetadata }}
    {{- if $value }}{{ $_ := set $metadata $key $value }}{{ else }}{{ $_ := unset $metadata $key }}{{ end }}
    {{- end }}
    - type: kafka
      metadata: {{- toYaml $metadata | nindent 8 }}
      {{- if or $keda.authentication $keda.authenticationRef }}
      authenticationRef: {{- $keda.authenticationRef | default (dict "name" $name) | toYaml | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- end }}
    {{- if eq (int $keda.minReplicas) 0 }}
    # Kafka forgets the offsets of a group that has had no member for a week.
    - type: cron
      metadata: {timezone: Etc/UTC, start: "0 3 * * *", end: "10 3 * * *", desiredReplicas: "1"}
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
