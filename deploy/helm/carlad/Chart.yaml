apiVersion: v2
name: carlad
description: A pool of warm CARLA simulators, leased over gRPC
type: application
version: 0.1.0
appVersion: 0.1.0
# Native gRPC probes are stable from here on.
kubeVersion: ">=1.27.0-0"
keywords: [carla, simulation, grpc, ros2]
