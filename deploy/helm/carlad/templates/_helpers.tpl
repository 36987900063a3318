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

{{/* Not empty if the bridge runs. Values that were kept from before it existed lack its key. */}}
{{- define "carlad.hasBridge" -}}
{{ if (.Values.bridge | default dict).enabled }}true{{ end }}
{{- end -}}

{{/* The drain, and then time to tear down the leases that outstay it and to stop the simulators. */}}
{{- define "carlad.graceSeconds" -}}
{{ add .Values.drainSeconds 60 }}
{{- end -}}

{{/* Not empty if a pod may need longer to stop than the 600 s that the cluster autoscaler waits. */}}
{{- define "carlad.outlastsAutoscaler" -}}
{{ if gt (include "carlad.graceSeconds" . | int) 600 }}true{{ end }}
{{- end -}}

{{/* How the daemon, and any client in its pod, finds the token and the certificates. */}}
{{- define "carlad.credentialVariables" -}}
- {name: CARLAD_TOKEN_FILE, value: /etc/carlad-token/token}
{{- if .Values.tls.existingSecret }}
- {name: CARLAD_TLS_CA, value: /etc/carlad-tls/ca.crt}
- {name: CARLAD_TLS_CERT, value: /etc/carlad-tls/tls.crt}
- {name: CARLAD_TLS_KEY, value: /etc/carlad-tls/tls.key}
- {name: CARLAD_TLS_SERVER_NAME, value: {{ include "carlad.name" . }}.{{ .Release.Namespace }}.svc}
{{- end }}
{{- end -}}

{{- define "carlad.sharedMounts" -}}
- {name: config, mountPath: /etc/carlad, readOnly: true}
- {name: token, mountPath: /etc/carlad-token, readOnly: true}
{{- if .Values.tls.existingSecret }}
- {name: tls, mountPath: /etc/carlad-tls, readOnly: true}
{{- end }}
- {name: shm, mountPath: /dev/shm}
- {name: tmp, mountPath: /tmp}
{{- end -}}

{{- define "carlad.image" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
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
{{- if include "carlad.hasBridge" $ -}}
{{- if not .bridge.rig -}}
{{- fail "bridge.enabled needs bridge.rig: add --set-file bridge.rig=objects.json" -}}
{{- end -}}
{{- if and .ros2.enabled (gt (int .pool.size) 1) -}}
{{- fail "the bridge could get another simulator's /clock: set pool.size to 1, or turn ros2.enabled off" -}}
{{- end -}}
{{- end -}}
{{- if and .autoscaling.enabled (or (not .replicas) (gt (int .replicas) (int .autoscaling.maxReplicas))) -}}
{{- fail "with autoscaling, replicas must be from 1 to autoscaling.maxReplicas" -}}
{{- end -}}
{{- end -}}
{{- end -}}
