{{/* Leaves room for "-peers" in a DNS label. */}}
{{- define "carlad.name" -}}
{{- $prefixed := .Release.Name | hasPrefix "carlad" -}}
{{- ternary .Release.Name (print "carlad-" .Release.Name) $prefixed | replace "." "-" | trunc 57 | trimSuffix "-" -}}
{{- end -}}

{{- define "carlad.selector" -}}
app.kubernetes.io/name: carlad
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end -}}

{{- define "carlad.labels" -}}
{{ include "carlad.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes the root and a suffix for the name. */}}
{{- define "carlad.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "carlad.name" $root }}{{ last . }}
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{- include "carlad.labels" $root | nindent 4 }}
{{- end -}}

{{- define "carlad.tokenSecret" -}}
{{ .Values.auth.existingSecret | default (print (include "carlad.name" .) "-token") }}
{{- end -}}

{{/*
Carries users' text into YAML and TOML, which both read JSON's strings once two more characters are
escaped. Given one of those, toYaml would drop the whole value without a word.
*/}}
{{- define "carlad.json" -}}
{{ toJson . | replace "\x7f" `\u007f` | replace "\u0085" `\u0085` }}
{{- end -}}

{{/* The rules between values, which a schema could only state obscurely. */}}
{{- define "carlad.check" -}}
{{- with .Values -}}
{{- if and .tls.mutual (not .tls.existingSecret) -}}
{{- fail "tls.mutual needs tls.existingSecret" -}}
{{- end -}}
{{- if not (or .gpu.count .pool.standin .pool.nullrhi) -}}
{{- fail "CARLA cannot render with gpu.count 0: give it a GPU, or set pool.nullrhi" -}}
{{- end -}}
{{- if and .gpu.count (mod .pool.size .gpu.count) -}}
{{- fail "pool.size must be a multiple of gpu.count, so that each GPU has as many simulators" -}}
{{- end -}}
{{- if and .ros2.enabled (gt (add .ros2.domainId .pool.size) 233) -}}
{{- fail "each simulator takes the next ROS domain, and the last is 232: lower ros2.domainId" -}}
{{- end -}}
{{- if and .autoscaling.enabled (or (not .replicas) (gt (int .replicas) (int .autoscaling.maxReplicas))) -}}
{{- fail "with autoscaling, replicas must be from 1 to autoscaling.maxReplicas" -}}
{{- end -}}
{{- end -}}
{{- end -}}
