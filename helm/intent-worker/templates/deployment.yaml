{{- $facts := include "intent-worker.facts" . | fromJson }}
{{- $name := include "intent-worker.fullname" . }}
{{- $selector := include "intent-worker.selector" . | fromYaml }}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace $name }}
{{- $running := dig "metadata" "annotations" "intent-worker/delivery" $facts.delivery . }}
{{- if and (ne $running $facts.delivery) (or .spec.replicas (dig "status" "replicas" 0 .)) }}
{{- fail (printf "Workers run with delivery: %s, and must all stop before it changes. Upgrade with replicas=0 and keda.enabled=false first, and wait until the pods are gone." $running) }}
{{- end }}
{{- end }}
{{- if and .Values.learned.embeddingModel (not .Values.learned.volume) }}
{{- fail "learned.embeddingModel names a folder in learned.volume, and there is no such volume." }}
{{- end }}
{{- include "intent-worker.refuseStore" . }}
{{- /* Seconds for which a pod that is being deleted still gets callers from the Service. */}}
{{- $leaving := ternary 0 5 (empty $facts.api) }}
apiVersion: apps/v1
kind: Deployment
{{ include "intent-worker.metadata" (dict "root" . "annotations" (dict "intent-worker/delivery" $facts.delivery)) }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  strategy:
    {{- if eq (include "intent-worker.store" . | fromJson).kind "sqlite" }}
    {{- /* Even with no surge, a rolling update starts the new pod while the old one stops. */}}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {{- toYaml .Values.rollingUpdate | nindent 6 }}
    {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector .Values.podLabels | toYaml | nindent 8 }}
      {{- /* Intents are left out of the checksum: the worker reloads them. */}}
      {{- $checksum := dict "checksum/config" (include "intent-worker.config" . | sha256sum) }}
      {{- /* A cloud's webhook reads these only as a pod is made. */}}
      {{- with .Values.serviceAccount.annotations }}
      {{- $_ := set $checksum "checksum/identity" (toJson . | sha256sum) }}
      {{- end }}
      annotations: {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "intent-worker.serviceAccount" . | quote }}
      automountServiceAccountToken: false
      {{- /* Links to this chart's Service would be variables with the settings' own prefix. */}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $leaving $facts.shutdown .Values.gracePeriodMargin }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "initContainers" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
        {{- end }}
      containers:
        - name: worker
          image: {{ include "intent-worker.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /app/config/worker.yaml]
          env:
            - name: INTENT_WORKER_HTTP__HOST
              value: {{ quote $facts.host }}
            {{- with $facts.api }}
            - name: INTENT_WORKER_HTTP_API__HOST
              value: {{ quote .host }}
            {{- end }}
            {{- if .Values.learned.volume }}
            - name: INTENT_WORKER_CATALOG__LEARNED
              value: /app/learned
            {{- end }}
            {{- with .Values.learned.embeddingModel }}
            - name: INTENT_WORKER_EMBEDDINGS__MODEL
              value: {{ printf "/app/learned/%s" . | quote }}
            {{- end }}
            {{- range $variable, $secret := .Values.secrets.env }}
            - name: {{ quote $variable }}
              valueFrom:
                secretKeyRef: {{- toYaml $secret | nindent 18 }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.extraEnvFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ int $facts.port }}}
          {{- with $facts.api }}
            - {name: api, containerPort: {{ int .port }}}
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ quote $leaving }}]}
          {{- end }}
          {{- range $probe, $path := dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz" }}
          {{ $probe }}Probe:
            {{- if and (eq $probe "readiness") $facts.api $.Values.httpApi.readyWithoutKafka }}
            tcpSocket: {port: api}
            {{- else }}
            httpGet: {path: {{ $path }}, port: http}
            {{- end }}
            {{- with get $.Values.probes $probe }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- /*
          The worker's defaults, ../intents and ../data, lead here. No mount has a subPath, since
          the kubelet never updates one that does.
          */}}
          volumeMounts:
            - {name: config, mountPath: /app/config, readOnly: true}
            - {name: intents, mountPath: /app/intents, readOnly: true}
            {{- if .Values.learned.volume }}
            - {name: learned, mountPath: /app/learned, readOnly: true}
            {{- end }}
            - {name: data, mountPath: /app/data}
            - {name: tmp, mountPath: /tmp}
            {{- range $index, $secret := .Values.secrets.files }}
            - {name: secret-{{ $index }}, mountPath: /app/secrets/{{ $secret }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-config}
        - name: intents
          configMap: {name: {{ .Values.intents.existingConfigMap | default (printf "%s-intents" $name) | quote }}}
        {{- with .Values.learned.volume }}
        - name: learned
          {{- toYaml . | nindent 10 }}
        {{- end }}
        - name: data
          {{- .Values.dataVolume | default (dict "emptyDir" (dict "sizeLimit" "1Gi")) | toYaml | nindent 10 }}
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        {{- range $index, $secret := .Values.secrets.files }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288} # 0440
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
