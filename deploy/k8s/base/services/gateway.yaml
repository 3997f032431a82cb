apiVersion: apps/v1
kind: Deployment
metadata:
  name: perdure-gateway
  labels: {app.kubernetes.io/component: gateway}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/component: gateway}
    spec:
      containers:
        - name: main
          args: [serve, gateway]
          env:
            - name: PERDURE_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-gateway}}
            - name: PERDURE_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: perdure, key: admin-token}}
            - name: PERDURE_WEBHOOK_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: webhook-key}}
            - name: PERDURE_POLICY_PUBLIC_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: policy-public-key}}
            - name: PERDURE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: PERDURE_HTTP_HOST, value: 0.0.0.0}
            - {name: PERDURE_HTTP_PORT, value: "8080"}
          ports:
            - {name: http, containerPort: 8080}
          # It serves on until every node and load balancer has stopped sending it connections.
          lifecycle:
            preStop: {sleep: {seconds: 10}}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: perdure-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
---
apiVersion: v1
kind: Service
metadata:
  name: perdure-gateway
spec:
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: perdure-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: gateway}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
