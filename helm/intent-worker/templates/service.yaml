apiVersion: v1
kind: Service
{{ include "intent-worker.metadata" (dict "root" .) }}
spec:
  clusterIP: None
  {{- /* A worker that is not ready is the one whose metrics matter most. */}}
  publishNotReadyAddresses: true
  selector: {{- include "intent-worker.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ (include "intent-worker.facts" . | fromJson).port | int }}
      targetPort: http
