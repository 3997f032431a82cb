# A PostgreSQL of your own, whose URL is the key "url" of the Secret perdure-database.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: {labelSelector: app.kubernetes.io/component=postgres}
    patch: |-
      {$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}
  - path: url.yaml
    target: {kind: Deployment, labelSelector: perdure/database=client}
  - target: {kind: NetworkPolicy, name: perdure-database-clients}
    patch: |-
      - {op: remove, path: /spec/egress/0/to}
