# The one object that is applied by hand. Put the repository's address in place of GIT_URL.
apiVersion: hashgate.dev/v1alpha1
kind: BundleSet
metadata:
  name: platform
spec:
  git: { url: "GIT_URL", branch: main, path: bundles }
  folders: apps/*
  defaults:
    spokeSelector: {}
    rollout:
      waves:
        - { name: canary, spokeSelector: { matchLabels: { env: canary } } }
        - { name: prod, approval: true }
