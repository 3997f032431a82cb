"""perdure in a Kubernetes namespace, as deploy/k8s installs it, reached through kubectl."""
