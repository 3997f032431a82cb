apiVersion: apps/v1
kind: Deployment
metadata:
  name: perdure-policy
  labels: {app.kubernetes.io/component: policy}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: policy}
  template:
    metadata:
      labels: {app.kubernetes.io/component: policy}
    spec:
      containers:
        - name: main
          args: [serve, policy]
          env:
            - name: PERDURE_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-policy}}
            - name: PERDURE_POLICY_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: policy-key}}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: perdure-policy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: policy}
