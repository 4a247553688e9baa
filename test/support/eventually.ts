import { vi } from "vitest";

export const eventually = <T>(check: () => T | Promise<T>, timeout = 45_000): Promise<T> =>
  vi.waitFor(check, { timeout, interval: 200 });
