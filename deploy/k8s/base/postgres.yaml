# One server is enough: it holds only an index, which is rebuilt from the streams.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: perdure-postgres
  labels: {app.kubernetes.io/component: postgres}
spec:
  serviceName: perdure-postgres
  selector:
    matchLabels: {app.kubernetes.io/component: postgres}
  template:
    metadata:
      labels: {app.kubernetes.io/component: postgres}
    spec:
      securityContext:
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: main
          image: postgres:15
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/index}
            - {name: POSTGRES_USER, value: perdure}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: perdure, key: postgres-password}}
          ports:
            - {name: postgres, containerPort: 5432}
          startupProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=perdure]}
            periodSeconds: 3
            timeoutSeconds: 5
            failureThreshold: 200
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=perdure]}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: postgres}
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: sockets, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: perdure-postgres
  labels: {app.kubernetes.io/component: postgres}
spec:
  selector: {app.kubernetes.io/component: postgres}
  ports:
    - {name: postgres, port: 5432}
