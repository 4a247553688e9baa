# For `push --bundle`, where no controller will make the objects healthy.
spec:
  spokeSelector: {}
  health: { enabled: false }
