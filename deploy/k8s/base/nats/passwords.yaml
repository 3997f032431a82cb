# Written by `make contracts`, from perdure_contracts.permissions.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: perdure-nats
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - name: PASSWORD_GATEWAY_BARE
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-gateway}}
            - {name: PASSWORD_GATEWAY, value: "'$(PASSWORD_GATEWAY_BARE)'"}
            - name: PASSWORD_EXECUTOR_BARE
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-executor}}
            - {name: PASSWORD_EXECUTOR, value: "'$(PASSWORD_EXECUTOR_BARE)'"}
            - name: PASSWORD_POLICY_BARE
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-policy}}
            - {name: PASSWORD_POLICY, value: "'$(PASSWORD_POLICY_BARE)'"}
            - name: PASSWORD_REDACTION_BARE
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-redaction}}
            - {name: PASSWORD_REDACTION, value: "'$(PASSWORD_REDACTION_BARE)'"}
            - name: PASSWORD_OPLOG_BARE
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-oplog}}
            - {name: PASSWORD_OPLOG, value: "'$(PASSWORD_OPLOG_BARE)'"}
            - name: PASSWORD_REVIEWER_BARE
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-reviewer}}
            - {name: PASSWORD_REVIEWER, value: "'$(PASSWORD_REVIEWER_BARE)'"}
            - name: PASSWORD_RECORD_BARE
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-record}}
            - {name: PASSWORD_RECORD, value: "'$(PASSWORD_RECORD_BARE)'"}
            - name: PASSWORD_ADMIN_BARE
              valueFrom: {secretKeyRef: {name: perdure, key: nats-password-admin}}
            - {name: PASSWORD_ADMIN, value: "'$(PASSWORD_ADMIN_BARE)'"}
