{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "intent-worker.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "intent-worker.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- /* A rule with an empty `from` would admit everybody. */}}
  {{- $callers := and (include "intent-worker.facts" . | fromJson).api $policy.apiFrom }}
  {{- if or $policy.ingressFrom $callers }}
  ingress:
    {{- with $policy.ingressFrom }}
    - ports: [{port: http, protocol: TCP}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with $callers }}
    - ports: [{port: api, protocol: TCP}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- end }}
  {{- with $policy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
