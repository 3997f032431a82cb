# It has no way to the hub: its models come in the image (docs/models.md). Without them it idles.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: perdure-redaction
  labels: {app.kubernetes.io/component: redaction}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: redaction}
  template:
    metadata:
      labels: {app.kubernetes.io/component: redaction}
    spec:
      containers:
        - name: main
          args: [serve, redaction]
          env:
            - name: PERDURE_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-redaction}}
            - name: PERDURE_POLICY_PUBLIC_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: policy-public-key}}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 3Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: perdure-redaction
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: redaction}
