# One of everything, small enough for a laptop. NATS has no replica and no TLS.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: perdure

resources:
  - ../../base

images:
  - {name: perdure, newTag: dev}

patches:
  - target: {kind: Deployment|StatefulSet}
    patch: |-
      - op: replace
        path: /spec/template/spec/containers/0/resources/requests
        value: {cpu: 100m, memory: 256Mi, ephemeral-storage: 64Mi}
  - target: {kind: StatefulSet}
    patch: |-
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 2Gi}
