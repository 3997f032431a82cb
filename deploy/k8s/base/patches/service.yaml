# Every service: its probes, its metrics, and how it is replaced.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      # Longer than an executor's PERDURE_DRAIN_SECONDS, and than a gateway's pause.
      terminationGracePeriodSeconds: 40
      containers:
        - name: main
          env:
            - {name: PERDURE_HEALTH_HOST, value: 0.0.0.0}
            - {name: PERDURE_HEALTH_PORT, value: "9090"}
            - name: PERDURE_METRICS_TOKEN
              valueFrom: {secretKeyRef: {name: perdure, key: metrics-token}}
            - name: PERDURE_REDACTION_KEY
              valueFrom: {secretKeyRef: {name: perdure, key: redaction-key}}
          ports:
            - {name: health, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 3
            timeoutSeconds: 5
          # It fails when the event loop is stuck, and never because NATS or PostgreSQL is down.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 15
            timeoutSeconds: 12
