{{- if not .Values.auth.existingSecret }}
{{- $current := lookup "v1" "Secret" .Release.Namespace (include "carlad.tokenSecret" .) -}}
apiVersion: v1
kind: Secret
{{ include "carlad.metadata" (list . "-token") }}
data:
  token: {{ dig "data" "token" (randAlphaNum 48 | b64enc) $current | quote }}
{{- end }}
