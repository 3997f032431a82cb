apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - name: PERDURE_OIDC_CLIENT_SECRET
              valueFrom: {secretKeyRef: {name: perdure-oidc, key: client-secret}}
