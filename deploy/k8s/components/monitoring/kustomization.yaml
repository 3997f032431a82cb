# For the Prometheus Operator, and Grafana's dashboard sidecar, in the namespace "monitoring".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - scraping.yaml
  - alerts.yaml

configMapGenerator:
  - name: perdure-dashboard
    files: [perdure.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1", app.kubernetes.io/part-of: perdure}
