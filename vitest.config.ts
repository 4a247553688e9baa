import { defineConfig } from "vitest/config";

const patient = { testTimeout: 120_000, hookTimeout: 240_000 };

const isRecording = Boolean(process.env.HASHGATE_TEST_RECORDS);

/** These set variables that the product's modules read only once. */
const ISOLATED = ["aws-adapters", "eks", "scratch"].map((name) => `test/integration/${name}.test.ts`);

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
    globalSetup: "test/support/global-setup.ts",
    setupFiles: ["test/support/after-file.ts", ...(isRecording ? ["test/released/collect-records.ts"] : [])],
    // A file spends part of its time waiting for servers and timers, so two cores have room for four.
    maxWorkers: 4,
    // Importing the product, the CDK and the emulators takes longer than most files' tests, so a worker does it once.
    // A recording replaces parts of them for one file.
    isolate: isRecording,
    // V8 would keep shrinking the heaps of the functions' idle threads, and then compile their code again.
    execArgv: ["--no-memory-reducer", "--no-flush-bytecode", "--initial-old-space-size=64"],
    projects: [
      ...["unit", "workflows"].map((name) => ({
        extends: true,
        test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 60_000 },
      })),
      ...["simulation", "integration", "e2e", "browser"].map((name) => ({
        extends: true,
        test: { name, include: [`test/${name}/**/*.test.ts`], exclude: ISOLATED, ...patient },
      })),
      { extends: true, test: { name: "isolated", include: ISOLATED, isolate: true, ...patient } },
    ],
  },
});
