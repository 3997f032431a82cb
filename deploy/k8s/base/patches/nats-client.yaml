# Every pod that runs perdure's image. It signs in to NATS under its component's name.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {perdure/nats: client}
    spec:
      securityContext: {runAsUser: 10001, runAsGroup: 10001}
      containers:
        - name: main
          image: perdure
          envFrom:
            - configMapRef: {name: perdure-settings}
          env:
            - name: PERDURE_NATS_USER
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/component']"}}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
