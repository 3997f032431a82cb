# Gives executors the namespaces layer of confinement, which the runtime's default seccomp profile
# forbids. Every node needs the profile that make_profile.py writes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: executor.yaml
