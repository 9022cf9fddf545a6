{{- define "stoker.server" -}}
app.kubernetes.io/name: stoker
app.kubernetes.io/component: server
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* The source of one of .Values.volumes, given the root and its name. */}}
{{- define "stoker.volume" -}}
{{- $root := index . 0 }}{{ $name := index . 1 -}}
{{- $claim := dict "persistentVolumeClaim" (dict "claimName" (printf "%s-%s" $root.Release.Name $name)) -}}
{{- (get $root.Values.volumes $name).source | default $claim | toYaml -}}
{{- end }}

{{- define "stoker.config" -}}
{{- $nodes := dict
  "namespace" .Release.Namespace
  "server_address" (printf "%s-agents.%s.svc:8080" .Release.Name .Release.Namespace)
  "image" (required "Set image to one that you built from deploy/Dockerfile." .Values.image)
  "pull_policy" .Values.pullPolicy
  "pull_secrets" .Values.pullSecrets
  "storage" (include "stoker.volume" (list . "storage") | fromYaml)
  "runtimes" (include "stoker.volume" (list . "runtimes") | fromYaml)
  "volumes" .Values.extraVolumes -}}
{{- $own := dict "listen" ":8080" "data_dir" "/stoker/data" "cache_dir" "/stoker/runtimes" "storage_dir" "/stoker/storage" -}}
{{- if .Values.server.tlsSecret }}{{ $own = merge $own (dict "tls_cert" "/etc/stoker-tls/tls.crt" "tls_key" "/etc/stoker-tls/tls.key") }}{{ end -}}
{{- mergeOverwrite $own (deepCopy .Values.config) (dict "kubernetes" (mergeOverwrite $nodes (deepCopy .Values.nodes))) | toYaml -}}
{{- end }}
