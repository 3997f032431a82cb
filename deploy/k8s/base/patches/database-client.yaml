# Every service that is labelled perdure/database=client.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {perdure/database: client}
    spec:
      containers:
        - name: main
          env:
            - name: PERDURE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: perdure, key: database-url}}
