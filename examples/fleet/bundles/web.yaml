# A folder under apps/ is a Bundle as it is. This file gives one of them its layers of values.
apiVersion: hashgate.dev/v1alpha1
kind: Bundle
metadata:
  name: web
spec:
  sources:
    - { name: ops, git: {}, valuesOnly: true }
    - git: { path: apps/web }
      helm:
        valuesFiles:
          - { from: ops, path: values/web.yaml }
          - { from: ops, path: "clusters/${hashgate:spoke.name}/web.yaml", optional: true, follow: true }
