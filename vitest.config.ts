import { defineConfig } from "vitest/config";

const patient = { testTimeout: 120_000, hookTimeout: 240_000 };

export default defineConfig({
  test: {
    // No test may find the credentials or endpoints of whoever runs it.
    env: {
      AWS_ACCESS_KEY_ID: "test",
      AWS_SECRET_ACCESS_KEY: "test",
      AWS_REGION: "us-east-1",
      AWS_ENDPOINT_URL: "http://127.0.0.1:1",
      AWS_EC2_METADATA_DISABLED: "true",
      CDK_DISABLE_CLI_TELEMETRY: "true",
      // Many API servers share few cores. With these, each takes more memory and less processor time.
      GOGC: "300",
      GOMAXPROCS: "1",
    },
    globalSetup: "test/support/bundle-cli.ts",
    setupFiles: process.env.HASHGATE_TEST_RECORDS ? ["test/released/collect-records.ts"] : [],
    // A file spends part of its time waiting for servers and timers, so two cores have room for three.
    maxWorkers: 3,
    projects: [
      ...["unit", "workflows"].map((name) => ({
        extends: true,
        // Workflow tests share no state but caches, and importing the product takes longer than most of them.
        test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 60_000, isolate: name !== "workflows" },
      })),
      ...["simulation", "integration", "e2e", "browser"].map((name) => ({
        extends: true,
        test: { name, include: [`test/${name}/**/*.test.ts`], ...patient },
      })),
    ],
  },
});
