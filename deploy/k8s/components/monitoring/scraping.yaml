apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: perdure
  labels: {app.kubernetes.io/part-of: perdure}
spec:
  selector:
    matchLabels: {app.kubernetes.io/part-of: perdure}
  jobLabel: app.kubernetes.io/part-of
  podMetricsEndpoints:
    - port: health
      interval: 15s
      authorization:
        credentials: {name: perdure, key: metrics-token}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: component
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: perdure-scraping
  labels: {app.kubernetes.io/part-of: perdure}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: perdure, perdure/nats: client}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
      ports: [{port: 9090}]
