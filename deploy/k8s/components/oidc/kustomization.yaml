# Sign-in at an OIDC provider. The client's secret is the key "client-secret" of the Secret
# perdure-oidc, and the other PERDURE_OIDC_ settings go in perdure-settings.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [egress.yaml]
patches:
  - path: secret.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/component=gateway}
