apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "stoker.server" . | nindent 4 }}
  ports: [{ name: http, port: 8080, targetPort: http }]
---
# Agents have a way in of their own, so that no change to the one above cuts running clusters off.
apiVersion: v1
kind: Service
metadata: { name: {{ .Release.Name }}-agents }
spec:
  publishNotReadyAddresses: true
  selector: {{- include "stoker.server" . | nindent 4 }}
  ports: [{ name: agents, port: 8080, targetPort: http, appProtocol: tcp }]
{{- if .Values.networkPolicy.enabled }}
{{- $nodes := dict "matchLabels" (dict "app.kubernetes.io/name" "stoker" "app.kubernetes.io/component" "node") | toJson }}
---
# Only nodes reach nodes: the server comes through connections that they open.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: {{ .Release.Name }}-nodes }
spec:
  podSelector: {{ $nodes }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{ podSelector: {{ $nodes }} }]
  egress:
    - to:
        - namespaceSelector: {}
        - ipBlock: { cidr: 0.0.0.0/0, except: {{ toJson .Values.networkPolicy.blocked }} }
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
{{- end }}
