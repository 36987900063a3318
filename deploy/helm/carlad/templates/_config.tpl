{{/* One TOML value. Helm's toToml may write 3 as 3.0, which the daemon refuses for a count. */}}
{{- define "carlad.tomlValue" -}}
{{- if kindIs "map" . -}}
{{- $pairs := list -}}
{{- range $key, $value := . -}}
{{- $pairs = append $pairs (printf "%s = %s" (include "carlad.tomlValue" $key) (include "carlad.tomlValue" $value)) -}}
{{- end -}}
{ {{ join ", " $pairs }} }
{{- else if kindIs "slice" . -}}
[{{ range $index, $item := . }}{{ if $index }}, {{ end }}{{ include "carlad.tomlValue" $item }}{{ end }}]
{{- else -}}
{{ include "carlad.json" . }}
{{- end -}}
{{- end -}}

{{/* The kubelet probes a pod's first address. The daemon takes [::] for IPv6 and IPv4, or what there is. */}}
{{- define "carlad.config" -}}
{{- $service := include "carlad.name" . -}}
listen = "[::]:50051"
health_listen = "[::]:50052"
metrics_listen = "[::]:9464"
state_dir = "/var/lib/carlad/state"
recordings_dir = "/recordings"
drain_seconds = {{ int .Values.drainSeconds }}

{{- if .Values.tls.existingSecret }}

[tls]
cert = "/etc/carlad-tls/tls.crt"
key = "/etc/carlad-tls/tls.key"
{{- if .Values.tls.mutual }}
client_ca = "/etc/carlad-tls/ca.crt"
{{- end }}
{{- end }}

[peers]
addresses = ["{{ $service }}-peers.{{ .Release.Namespace }}.svc:50051"]
{{- if .Values.tls.existingSecret }}
tls_ca = "/etc/carlad-tls/ca.crt"
tls_server_name = "{{ $service }}.{{ .Release.Namespace }}.svc"
{{- end }}

[[pools]]
{{- with .Values.pool }}
size = {{ int .size }}
port = 2000
standin = {{ .standin }}
nullrhi = {{ .nullrhi }}
{{- range $key, $value := dict "map" .map "quality" .quality "recycle_after_uses" .recycleAfterUses "recycle_above_memory_mib" .recycleAboveMemoryMiB }}
{{- if $value }}
{{ $key }} = {{ include "carlad.tomlValue" $value }}
{{- end }}
{{- end }}
{{- end }}
{{- if gt (int .Values.gpu.count) 1 }}
gpus = {{ until (int .Values.gpu.count) | toJson }}
slots_per_gpu = {{ div .Values.pool.size .Values.gpu.count }}
{{- end }}
{{- with .Values.ros2 }}
{{- if .enabled }}
ros2 = true
rmw = "{{ .rmw }}"
ros_domain_id = {{ int .domainId }}
ros_map_topic = "{{ .mapTopic }}"
{{- end }}
{{- end }}

{{- $tables := deepCopy .Values.config }}
{{- if .Values.pool.standin }}
{{- /* Unlike CARLA, the stand-in listens on loopback unless told otherwise. */}}
{{- $arguments := append (dig "simulator" "arguments" list $tables) "--standin-bind=0.0.0.0" }}
{{- $tables = mergeOverwrite $tables (dict "simulator" (dict "arguments" $arguments)) }}
{{- end }}
{{- range $name, $table := $tables }}

[{{ $name }}]
{{- range $key, $value := $table }}
{{ include "carlad.tomlValue" $key }} = {{ include "carlad.tomlValue" $value }}
{{- end }}
{{- end }}
{{- end -}}
