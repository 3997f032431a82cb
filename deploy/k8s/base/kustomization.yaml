apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# To add a service, copy a file in services/ and list it here. The patches give it the rest.
resources:
  - namespace.yaml
  - network.yaml
  - nats
  - postgres.yaml
  - admin.yaml
  - services/executor.yaml
  - services/gateway.yaml
  - services/oplog.yaml
  - services/policy.yaml
  - services/redaction.yaml
  - services/record.yaml
  - services/reviewer.yaml

patches:
  - path: patches/restricted.yaml
    target: {kind: Deployment|StatefulSet}
  - path: patches/nats-client.yaml
    target: {kind: Deployment}
  - path: patches/service.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/component!=admin}
  - path: patches/database-client.yaml
    target: {kind: Deployment, labelSelector: perdure/database=client}

labels:
  - pairs: {app.kubernetes.io/part-of: perdure}
    includeSelectors: true

configMapGenerator:
  # Every service gets these. Its name holds a hash, so a change restarts them, a pod at a time.
  - name: perdure-settings
    literals:
      - PERDURE_NATS_URL=nats://perdure-nats:4222
      - PERDURE_PUBLIC_URL=http://perdure-gateway
