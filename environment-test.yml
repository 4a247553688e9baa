# What only the tests and the benchmark run. `bin/with-toolchain --test` installs it into a user cache.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - awscli=2.36.47
  - cfn-lint=1.47.1
  - flux=2.8.8
  - go-sops=3.13.1
