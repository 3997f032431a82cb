apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: perdure-executor
  labels: {app.kubernetes.io/part-of: perdure}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: perdure-executor}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # Agents that move are replayed, which costs CPU, and that must not set off more moves.
    scaleUp:
      stabilizationWindowSeconds: 60
    scaleDown:
      stabilizationWindowSeconds: 300
      policies:
        - {type: Pods, value: 1, periodSeconds: 60}
