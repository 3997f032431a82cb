apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - nats.yaml

patches:
  - path: passwords.yaml

configMapGenerator:
  - name: perdure-nats
    files: [server.conf, clients.conf, cluster.conf]
