apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: perdure-nats
spec:
  replicas: 3
  template:
    spec:
      # Two on one node would make that node's loss the loss of the majority.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/part-of: perdure, app.kubernetes.io/component: nats}
      containers:
        - name: main
          volumeMounts:
            - {name: tls, mountPath: /etc/nats-tls}
      volumes:
        - name: tls
          secret:
            secretName: perdure
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: nats.crt, path: nats.crt}
              - {key: nats.key, path: nats.key}
