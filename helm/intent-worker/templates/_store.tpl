{{/* The store as JSON. `users` are the keys that need it, and `kind` is empty if none does. */}}
{{- define "intent-worker.store" -}}
{{- $settings := include "intent-worker.settings" . | fromJson }}
{{- $on := `(?i)^(true|yes|on|t|y|1)$` }}
{{- $users := list }}
{{- $hasJobs := false }}
{{- if $settings.budgets }}{{ $users = append $users "budgets" }}{{ end }}
{{- if regexMatch $on (toString $settings.journal) }}{{ $users = append $users "journal" }}{{ end }}
{{- range $name, $provider := ternary $settings.providers dict (kindIs "map" $settings.providers) }}
{{- if kindIs "map" $provider }}
{{- /* `batch: {}` is on, though a template takes it for false. */}}
{{- if or (kindIs "map" $provider.batch) (regexMatch $on (toString $provider.batch)) }}
{{- $users = append $users (printf "providers.%s.batch" $name) }}
{{- $hasJobs = true }}
{{- end }}
{{- if and (kindIs "map" $provider.rate) (regexMatch $on (toString $provider.rate.shared)) }}
{{- $users = append $users (printf "providers.%s.rate.shared" $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- $store := ternary $settings.store dict (kindIs "map" $settings.store) }}
{{- $kind := ternary "redis" "sqlite" (eq (toString $store.kind | lower) "redis") }}
{{- $folder := regexReplaceAll `^~(/|$)` ($settings.data_dir | default "../data" | toString) "/app/data/" }}
{{- toJson (dict
      "users" (join ", " $users)
      "hasJobs" $hasJobs
      "kind" (ternary "" $kind (empty $users))
      "url" ($store.url | default "" | toString)
      "folder" (ternary $folder (printf "/app/config/%s" $folder) (isAbs $folder) | clean)) }}
{{- end }}

{{/* Fails for a store that is in use, unless all pods share it and it outlasts them. */}}
{{- define "intent-worker.refuseStore" -}}
{{- $store := include "intent-worker.store" . | fromJson }}
{{- $fault := "" }}
{{- if eq $store.kind "sqlite" }}
{{- with include "intent-worker.sqliteFault" (dict "root" . "folder" $store.folder) }}
{{- $fault = printf "is an SQLite file, %s. Write `store: {kind: redis, url: \"redis://HOST:6379/0\"}` in the configuration; the url may come from a Secret, but not the kind. Or run one pod, with `replicas: 1`, no KEDA, and `dataVolume: {persistentVolumeClaim: {claimName: NAME}}` for a ReadWriteOnce claim." . }}
{{- end }}
{{- else if eq $store.kind "redis" }}
{{- $fault = include "intent-worker.redisFault" (dict "root" . "url" $store.url) }}
{{- end }}
{{- with $fault }}
{{- fail (printf "The store for %s %s" $store.users .) }}
{{- end }}
{{- end }}

{{- define "intent-worker.sqliteFault" -}}
{{- $values := .root.Values }}
{{- $mount := dict "mountPath" "" }}
{{- range prepend ($values.extraVolumeMounts | default list) (dict "name" "data" "mountPath" "/app/data") }}
{{- $path := clean .mountPath }}
{{- if and (hasPrefix (printf "%s/" $path) (printf "%s/" $.folder)) (gt (len $path) (len $mount.mountPath)) }}
{{- $mount = merge (dict "mountPath" $path) . }}
{{- end }}
{{- end }}
{{- $claim := dict }}
{{- range append ($values.extraVolumes | default list) (merge (dict "name" "data") ($values.dataVolume | default dict)) }}
{{- if eq .name (get $mount "name") }}{{ $claim = .persistentVolumeClaim | default dict }}{{ end }}
{{- end }}
{{- if and $values.keda.enabled (gt (int $values.keda.maxReplicas) 1) -}}
which the pods that KEDA adds would not share
{{- else if and (not $values.keda.enabled) (gt (int $values.replicas) 1) -}}
which {{ int $values.replicas }} replicas would not share
{{- else if not $claim.claimName -}}
which would go with the pod: data_dir ({{ .folder }}) is on no persistentVolumeClaim
{{- else if or $claim.readOnly $mount.readOnly -}}
which could not be written: data_dir ({{ .folder }}) is read-only
{{- else if has "ReadWriteMany" (lookup "v1" "PersistentVolumeClaim" .root.Release.Namespace $claim.claimName | dig "spec" "accessModes" list) -}}
{{- /* The successor of an evicted pod starts while that one stops, whatever the strategy. */ -}}
which pods on two nodes could open at once and damage: the claim {{ $claim.claimName }} is ReadWriteMany
{{- end }}
{{- end }}

{{/* A url that the chart cannot see passes. */}}
{{- define "intent-worker.redisFault" -}}
{{- $address := regexReplaceAll `^[a-z]+://([^/?#]*@)?([^/?#]*).*$` (lower .url) "${2}" }}
{{- $host := regexReplaceAll `:\d*$` $address "" }}
{{- $port := regexFind `:\d+$` $address | trimPrefix ":" | default "6379" | atoi }}
{{- $policy := .root.Values.networkPolicy }}
{{- $isOpen := or (not $policy.enabled) (not $policy.egress) (not $address) (contains "$(" $address) }}
{{- range $policy.egress }}
{{- range .ports | default (list dict) }}
{{- /* A rule without a port has them all, and a named port may be any. */}}
{{- $fits := or (not .port) (kindIs "string" .port) (and (le (int .port) $port) (ge (int (.endPort | default .port)) $port)) }}
{{- $isOpen = or $isOpen (and $fits (eq (.protocol | default "TCP") "TCP")) }}
{{- end }}
{{- end }}
{{- $inPod := `^((.+\.)?localhost\.?|127(\.\d+){1,3}|0\.0\.0\.0|\[[0:]+1?\]|\[::ffff:127\..+\]|)$` }}
{{- if and .url (or (hasPrefix "unix:" (lower .url)) (regexMatch $inPod $host)) -}}
is a Redis on loopback or a socket, which other pods would not share and which would go with the pod. Point store.url at a Redis that runs on its own, by the name of its Service.
{{- else if not $isOpen -}}
is a Redis on port {{ $port }}, which no rule of networkPolicy.egress lets out. Add one with `ports: [{port: {{ $port }}}]`.
{{- end }}
{{- end }}
