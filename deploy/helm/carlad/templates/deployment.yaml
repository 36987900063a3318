{{- $grace := include "carlad.graceSeconds" . | int -}}
apiVersion: apps/v1
kind: Deployment
{{ include "carlad.metadata" (list . "") }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  # A new pod may have to wait for a draining one's GPU, and then pull an image of many gigabytes.
  progressDeadlineSeconds: {{ add $grace 1800 }}
  strategy:
    # There is rarely a spare GPU to surge onto.
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ toJson .Values.maxUnavailable }}}
  selector:
    matchLabels: {{- include "carlad.selector" . | nindent 6 }}
  template:
    metadata:
      {{- $labels := include "carlad.labels" . | fromYaml }}
      labels: {{ mergeOverwrite (dict) (.Values.podLabels | default dict) $labels | include "carlad.json" }}
      {{- $annotations := dict "prometheus.io/scrape" "true" "prometheus.io/port" "9464" "checksum/config" (print (include "carlad.config" .) (include "carlad.bridgeFiles" .) | sha256sum) }}
      {{- if include "carlad.outlastsAutoscaler" . }}
      {{- $_ := set $annotations "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" }}
      {{- end }}
      annotations: {{ mergeOverwrite $annotations (.Values.podAnnotations | default dict) | include "carlad.json" }}
    spec:
      terminationGracePeriodSeconds: {{ $grace }}
      automountServiceAccountToken: false
      # A Service named carlad would otherwise add CARLAD_* variables of its own.
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ include "carlad.json" . }}
      {{- end }}
      {{- end }}
      containers:
        - name: carlad
          {{- include "carlad.image" . | nindent 10 }}
          # CARLA's launcher script leaves orphans, which PID 1 has to reap.
          command: [tini, --, carlad]
          args: [serve, --json]
          env:
            - {name: CARLAD_CONFIG, value: /etc/carlad/carlad.toml}
            # Not in the configuration, so that `kubectl exec ... carlad` finds it too.
            {{- include "carlad.credentialVariables" . | nindent 12 }}
            - {name: CARLAD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CARLAD_ADVERTISE_HOST, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            # CARLA writes its settings and shader cache here.
            - {name: HOME, value: /var/lib/carlad}
            {{- if .Values.gpu.count }}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: {{ quote .Values.gpu.driverCapabilities }}}
            {{- else }}
            # The official image asks for all of a node's GPUs, behind the scheduler's back.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
            {{- end }}
            {{- range .Values.env }}
            - {{ include "carlad.json" . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          # The daemon replaces a failed simulator itself, so only its own silence restarts the pod.
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 50052, service: carlad.ready}
            periodSeconds: 2
            timeoutSeconds: 2
          {{- $resources := deepCopy (.Values.resources | default dict) }}
          {{- if .Values.gpu.count }}
          {{- $resources = mergeOverwrite $resources (dict "limits" (dict .Values.gpu.resource .Values.gpu.count)) }}
          {{- end }}
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            {{- include "carlad.sharedMounts" . | nindent 12 }}
            - {name: home, mountPath: /var/lib/carlad}
            - {name: recordings, mountPath: /recordings}
        {{- if include "carlad.hasBridge" . }}
        - {{ include "carlad.bridgeContainer" . | indent 10 | trim }}
        {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "carlad.name" . }}}
        - name: token
          secret: {secretName: {{ include "carlad.tokenSecret" . | quote }}}
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        - name: home
          emptyDir: {}
        - name: recordings
          {{- with .Values.recordings.existingClaim }}
          persistentVolumeClaim: {claimName: {{ quote . }}}
          {{- else }}
          emptyDir: {sizeLimit: {{ .Values.recordings.sizeLimit }}}
          {{- end }}
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: {{ .Values.sharedMemory }}}
        - name: tmp
          emptyDir: {}
