{{- if .Values.disruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "carlad.metadata" (list . "") }}
spec:
  maxUnavailable: {{ toJson .Values.maxUnavailable }}
  # A pod whose simulator cannot start must not hold up the drain of its node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "carlad.selector" . | nindent 6 }}
{{- end }}
