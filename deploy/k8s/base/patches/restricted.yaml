# Every pod: the restricted Pod Security Standard, and nothing that it does not need.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # The links to a Service named perdure-* are PERDURE_* variables, as our settings are.
      enableServiceLinks: false
      # The pause container is then process 1, which reaps orphans and is deaf to most signals.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: main
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/part-of: perdure}}
          matchLabelKeys: [app.kubernetes.io/component, pod-template-hash]
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/part-of: perdure}}
          matchLabelKeys: [app.kubernetes.io/component, pod-template-hash]
