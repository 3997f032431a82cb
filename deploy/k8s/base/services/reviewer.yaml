apiVersion: apps/v1
kind: Deployment
metadata:
  name: perdure-reviewer
  labels: {app.kubernetes.io/component: reviewer}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: reviewer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: reviewer}
    spec:
      containers:
        - name: main
          args: [serve, reviewer]
          env:
            - name: PERDURE_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-reviewer}}
            - name: PERDURE_POLICY_PUBLIC_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: policy-public-key}}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: perdure-reviewer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: reviewer}
