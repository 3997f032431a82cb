apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - name: PERDURE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: perdure-database, key: url}}
