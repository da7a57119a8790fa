{{- with (include "intent-worker.facts" . | fromJson).api }}
{{- $service := $.Values.httpApi.service }}
apiVersion: v1
kind: Service
{{ include "intent-worker.metadata" (dict "root" $ "suffix" "api" "annotations" $service.annotations) }}
spec:
  type: {{ $service.type }}
  selector: {{- include "intent-worker.selector" $ | nindent 4 }}
  ports:
    {{- /* Not named http, or the ServiceMonitor would scrape it. */}}
    - name: api
      appProtocol: http
      port: {{ int .port }}
      targetPort: api
{{- end }}
