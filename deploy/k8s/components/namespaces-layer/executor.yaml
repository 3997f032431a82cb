apiVersion: apps/v1
kind: Deployment
metadata:
  name: perdure-executor
spec:
  template:
    spec:
      securityContext:
        seccompProfile: {type: Localhost, localhostProfile: perdure-executor.json}
      containers:
        - name: main
          env:
            - {name: PERDURE_LAYERS_REQUIRED, value: "kernel,namespaces"}
