apiVersion: apps/v1
kind: Deployment
metadata:
  name: perdure-executor
  labels: {app.kubernetes.io/component: executor}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: executor}
  template:
    metadata:
      labels: {app.kubernetes.io/component: executor}
    spec:
      containers:
        - name: main
          args: [serve, executor]
          env:
            - name: PERDURE_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-executor}}
            - name: PERDURE_POLICY_PUBLIC_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: policy-public-key}}
            - name: PERDURE_SECRETS_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: secrets-key}}
            - name: PERDURE_WEBHOOK_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: webhook-key}}
            - {name: PERDURE_LAYERS_REQUIRED, value: kernel}
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 1Gi}
            limits: {memory: 4Gi, ephemeral-storage: 10Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: perdure-executor
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: executor}
---
# Agents and tools reach public addresses: not the cluster, nor the cloud's metadata service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: perdure-executor
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: executor}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
