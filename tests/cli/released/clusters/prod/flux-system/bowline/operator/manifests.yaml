---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  namespace: default
spec:
  selector:
    matchLabels:
      app: operator
  template:
    metadata:
      labels:
        app: operator
    spec:
      containers:
      - image: example.com/operator
        name: manager
