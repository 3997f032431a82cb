apiVersion: apps/v1
kind: Deployment
metadata:
  name: perdure-record
  labels: {app.kubernetes.io/component: record, perdure/database: client}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: record}
  template:
    metadata:
      labels: {app.kubernetes.io/component: record}
    spec:
      containers:
        - name: main
          args: [serve, record]
          env:
            - name: PERDURE_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-record}}
            - name: PERDURE_RECORD_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: record-key}}
            - name: PERDURE_RECORD_FORMER_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: record-former-key, optional: true}}
            - name: PERDURE_POLICY_PUBLIC_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: policy-public-key}}
            - name: PERDURE_SECRETS_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: secrets-key}}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: perdure-record
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: record}
