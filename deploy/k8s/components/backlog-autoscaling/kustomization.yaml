# Scales executors on waiting invocations as well as on CPU. It goes on the production overlay, and
# needs the custom metrics API, such as prometheus-adapter serves.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: {kind: HorizontalPodAutoscaler, name: perdure-executor}
    patch: |-
      - op: add
        path: /spec/metrics/-
        value:
          type: Pods
          pods:
            metric: {name: perdure_invocations_queued}
            target: {type: AverageValue, averageValue: "100"}
