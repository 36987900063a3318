{{/* The bridge's files in the ConfigMap. Its parameters are JSON, which is YAML too. */}}
{{- define "carlad.bridgeFiles" -}}
{{- if include "carlad.hasBridge" . -}}
{{- $own := dict "rig" "/etc/carlad/rig" "pool" "default" "pool_local_only" true -}}
{{- $parameters := mergeOverwrite (deepCopy (.Values.bridge.parameters | default dict)) $own -}}
rig: {{ include "carlad.json" .Values.bridge.rig }}
bridge.yaml: {{ dict "carlad" (dict "ros__parameters" $parameters) | include "carlad.json" | include "carlad.json" }}
{{- end -}}
{{- end -}}

{{- define "carlad.bridgeContainer" -}}
{{- $packages := dict "fastdds" "rmw_fastrtps_cpp" "cyclonedds" "rmw_cyclonedds_cpp" "zenoh" "rmw_zenoh_cpp" -}}
name: bridge
{{ include "carlad.image" . }}
command: [tini, --, carlad-ros]
args: [bridge, --ros-args, --disable-external-lib-logs, --params-file, /etc/carlad/bridge.yaml]
env:
  {{- include "carlad.credentialVariables" . | nindent 2 }}
  - {name: RMW_IMPLEMENTATION, value: {{ get $packages .Values.ros2.rmw }}}
  - {name: ROS_DOMAIN_ID, value: {{ int .Values.ros2.domainId | quote }}}
  - {name: NVIDIA_VISIBLE_DEVICES, value: void}
  {{- range .Values.env }}
  - {{ include "carlad.json" . }}
  {{- end }}
resources: {{ .Values.bridge.resources | default dict | include "carlad.json" }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
volumeMounts: {{- include "carlad.sharedMounts" . | nindent 2 }}
{{- end -}}
