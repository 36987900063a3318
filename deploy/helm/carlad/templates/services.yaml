apiVersion: v1
kind: Service
{{ include "carlad.metadata" (list . "") }}
spec:
  selector: {{- include "carlad.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
# Resolves to every ready pod, which is how a pod with nothing free finds its peers.
apiVersion: v1
kind: Service
{{ include "carlad.metadata" (list . "-peers") }}
spec:
  clusterIP: None
  selector: {{- include "carlad.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
