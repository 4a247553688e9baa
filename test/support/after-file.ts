import { afterAll, vi } from "vitest";

// A worker goes on to other files.
afterAll(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});
