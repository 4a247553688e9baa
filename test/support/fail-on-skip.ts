import type { Reporter, TestModule } from "vitest/node";

/** For CI, where a test that lacks a program or an input must not pass unseen. */
export default class FailOnSkip implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    for (const test of modules.flatMap(({ children }) => [...children.allTests("skipped")])) {
      console.error(`Skipped, which fails this run: ${test.module.relativeModuleId} > ${test.fullName}`);
      process.exitCode = 1;
    }
  }
}
