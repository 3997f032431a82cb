apiVersion: apps/v1
kind: Deployment
metadata:
  name: perdure-oplog
  labels: {app.kubernetes.io/component: oplog, perdure/database: client}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: oplog}
  template:
    metadata:
      labels: {app.kubernetes.io/component: oplog}
    spec:
      containers:
        - name: main
          args: [serve, oplog]
          env:
            - name: PERDURE_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-oplog}}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: perdure-oplog
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: oplog}
