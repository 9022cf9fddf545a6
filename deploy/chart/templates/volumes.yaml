{{- range $name, $volume := .Values.volumes }}{{ if not $volume.source }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [{{ ternary "ReadWriteOnce" "ReadWriteMany" (eq $name "data") }}]
  resources: { requests: { storage: {{ $volume.size }} } }
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}{{ end }}
