{{- $config := include "stoker.config" . }}
{{- $dirs := fromYaml $config }}
apiVersion: v1
kind: Secret
metadata: { name: {{ .Release.Name }}-config }
data:
  stoker.yaml: {{ b64enc $config }}
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: {{ .Release.Name }} }
spec:
  replicas: 1 # one server to a data directory. Clusters run on while it is replaced
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "stoker.server" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stoker.server" . | nindent 8 }}
      annotations: { stoker/config: {{ sha256sum $config | quote }} }
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false # they would set STOKER_ variables
      securityContext:
        runAsNonRoot: true
        runAsUser: {{ int .Values.user }}
        runAsGroup: {{ int .Values.group }}
        fsGroup: {{ int .Values.group }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      nodeSelector: {{ toJson .Values.server.nodeSelector }}
      tolerations: {{ toJson .Values.server.tolerations }}
      imagePullSecrets: [{{ range .Values.pullSecrets }}{ name: {{ quote . }} }, {{ end }}]
      containers:
        - name: server
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.pullPolicy }}
          command: [stoker, serve]
          env: {{ prepend .Values.server.env (dict "name" "STOKER_CONFIG" "value" "/etc/stoker/stoker.yaml") | toJson }}
          ports: [{ name: http, containerPort: 8080 }]
          resources: {{ toJson .Values.server.resources }}
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          # Not /readyz: the console shows how the first runtime's installation is going.
          {{- $probe := dict "path" "/healthz" "port" "http" "scheme" (ternary "HTTPS" "HTTP" (hasKey $dirs "tls_cert")) | toJson }}
          startupProbe: { httpGet: {{ $probe }}, periodSeconds: 1, failureThreshold: 600 }
          readinessProbe: { httpGet: {{ $probe }}, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { httpGet: {{ $probe }}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6 }
          volumeMounts:
            - { name: config, mountPath: /etc/stoker, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            - { name: data, mountPath: {{ quote $dirs.data_dir }} }
            - { name: runtimes, mountPath: {{ quote $dirs.cache_dir }} }
            - { name: storage, mountPath: {{ quote $dirs.storage_dir }} }
            {{- range $i, $volume := .Values.extraVolumes }}{{ if $volume.software }}
            - { name: extra-{{ $i }}, mountPath: {{ quote $volume.path }}, readOnly: true }
            {{- end }}{{ end }}
            {{- if .Values.server.tlsSecret }}
            - { name: tls, mountPath: /etc/stoker-tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: config, secret: { secretName: {{ .Release.Name }}-config } }
        - { name: tmp, emptyDir: {} }
        {{- range $name, $_ := .Values.volumes }}
        - name: {{ $name }}
          {{- include "stoker.volume" (list $ $name) | nindent 10 }}
        {{- end }}
        {{- range $i, $volume := .Values.extraVolumes }}{{ if $volume.software }}
        - name: extra-{{ $i }}
          {{- toYaml $volume.source | nindent 10 }}
        {{- end }}{{ end }}
        {{- with .Values.server.tlsSecret }}
        - { name: tls, secret: { secretName: {{ quote . }} } }
        {{- end }}
