{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "carlad.metadata" (list . "") }}
spec:
  podSelector:
    matchLabels: {{- include "carlad.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "carlad.selector" . | nindent 14 }}
      ports:
        - port: 50051
    {{- /* A rule with an empty `from` would admit everyone, so it is left out. */}}
    {{- with .Values.networkPolicy.clients }}
    - from: {{- toYaml . | nindent 8 }}
      ports:
        - port: 50051
        # RPC and streaming. A simulator's third port stays shut: a connection to it freezes the world.
        {{- range until (int $.Values.pool.size) }}
        - port: {{ add 2000 (mul 4 .) }}
        - port: {{ add 2001 (mul 4 .) }}
        {{- end }}
        {{- if or $.Values.ros2.enabled (include "carlad.hasBridge" $) }}
        {{- if eq $.Values.ros2.rmw "zenoh" }}
        - port: 7447
        {{- else }}
        # DDS may take any port.
        - protocol: UDP
        {{- end }}
        {{- end }}
    {{- end }}
    {{- with .Values.networkPolicy.scrapers }}
    - from: {{- toYaml . | nindent 8 }}
      ports:
        - port: 9464
    {{- end }}
{{- end }}
