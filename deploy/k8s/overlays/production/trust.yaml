# What clients check the NATS servers' certificate against.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: main
          volumeMounts:
            - {name: authority, mountPath: /etc/perdure}
      volumes:
        - name: authority
          secret:
            secretName: perdure
            items: [{key: ca.crt, path: ca.crt}]
