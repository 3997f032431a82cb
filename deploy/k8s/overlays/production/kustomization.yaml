# Three NATS servers on three nodes, with TLS; two of each service; executors that scale.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: perdure

resources:
  - ../../base
  - autoscaler.yaml

patches:
  - path: nats.yaml
  - path: trust.yaml
    target: {kind: Deployment}
  - target: {kind: Deployment, labelSelector: "app.kubernetes.io/component notin (admin, executor)"}
    patch: |-
      - {op: add, path: /spec/replicas, value: 2}

configMapGenerator:
  - name: perdure-nats
    behavior: merge
    files: [cluster.conf]
  - name: perdure-settings
    behavior: merge
    literals:
      - PERDURE_NATS_URL=tls://perdure-nats:4222
      - PERDURE_NATS_CA_FILE=/etc/perdure/ca.crt
      - PERDURE_REPLICAS=3
