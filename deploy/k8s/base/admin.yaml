# Where `perdure backup` and `perdure restore` run. Scale it to 1 for as long as you need it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: perdure-admin
  labels: {app.kubernetes.io/component: admin}
spec:
  replicas: 0
  selector:
    matchLabels: {app.kubernetes.io/component: admin}
  template:
    metadata:
      labels: {app.kubernetes.io/component: admin}
    spec:
      containers:
        - name: main
          command: [sleep, infinity]
          env:
            - name: PERDURE_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-admin}}
            # A backup holds their fingerprints, so that a restore can warn if they differ.
            - name: PERDURE_POLICY_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: policy-key}}
            - name: PERDURE_RECORD_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: record-key}}
            - name: PERDURE_REDACTION_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: redaction-key}}
            - name: PERDURE_SECRETS_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: secrets-key}}
            - name: PERDURE_WEBHOOK_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: webhook-key}}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
