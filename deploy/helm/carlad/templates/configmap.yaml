{{- include "carlad.check" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "carlad.metadata" (list . "") }}
data:
  carlad.toml: | {{- include "carlad.config" . | nindent 4 }}
  {{- include "carlad.bridgeFiles" . | nindent 2 }}
