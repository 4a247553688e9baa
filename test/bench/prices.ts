import type { Fleet, Since } from "../support/fleet.ts";

/** US dollars, us-east-1. */
export const PRICES = {
  event: 1e-6,
  queueRequest: 0.4e-6,
  transition: 25e-6,
  gbSecond: 13.3e-6,
  invocation: 0.2e-6,
  writeUnit: 0.625e-6,
  readUnit: 0.125e-6,
  bucketPut: 5e-6,
  bucketGet: 0.4e-6,
  logGb: 0.5,
  gatewayMessage: 1e-6,
  connectionMinute: 0.25e-6,
  alarm: 0.1,
  metric: 0.3,
};

const ONE_CORE_MB = 1769;

export const sum = (numbers: number[]): number => numbers.reduce((a, b) => a + b, 0);

/** Here a function has a whole core. On Lambda its share goes by its memory, and its processor time stretches to match. */
export function functionsPrice({ runner }: Fleet, invocations: ReturnType<Since["invocations"]>): number {
  const prices = invocations.map(({ functionName, durationMs, cpuMs = 0 }) => {
    const { MemorySize } = runner.template.find("AWS::Lambda::Function", functionName).properties;
    const billedMs = durationMs + cpuMs * Math.max(ONE_CORE_MB / MemorySize - 1, 0);
    return PRICES.invocation + (billedMs / 1000) * (MemorySize / 1024) * PRICES.gbSecond;
  });
  return sum(prices);
}

export function bucketPrice(since: Since): number {
  const calls = since.calls().filter(({ operation }) => operation.startsWith("s3:"));
  return sum(calls.map(({ operation }) => (/Put|List/.test(operation) ? PRICES.bucketPut : PRICES.bucketGet)));
}
