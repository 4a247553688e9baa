import { spawnSync } from "node:child_process";
import { registerHooks } from "node:module";
import { RULES, type Rule, withoutRule } from "./rules.ts";

// Shows that the simulation can fail: each rule is cut out of the source as it is loaded, in a process of its own.

const MAX_SCHEDULES = Number(process.env.MAX_SCHEDULES ?? 10_000);

async function isCaught(name: string): Promise<boolean> {
  const rule = RULES[name];
  if (!rule) throw new Error(`There is no rule "${name}", only: ${Object.keys(RULES).join(", ")}.`);
  registerHooks({
    load(url, context, next) {
      const loaded = next(url, context);
      return url.endsWith(rule.file) ? { ...loaded, source: withoutRule(String(loaded.source), rule) } : loaded;
    },
  });
  const { runSchedule } = await import("./schedule.ts");
  const { BrokenPromise } = await import("./referee.ts");
  const [first, stride] = rule.firstSeed ? [rule.firstSeed, 10] : [1, 1];
  for (let seed = first; seed < first + MAX_SCHEDULES; seed += stride) {
    const { failure } = await runSchedule(seed);
    if (!failure) continue;
    if (!(failure instanceof BrokenPromise)) throw failure;
    // A seed that fails with the rule in place too shows nothing.
    if (spawnSync(process.execPath, [`${import.meta.dirname}/soak.ts`, `--seed=${seed}`], { stdio: "ignore" }).status)
      continue;
    console.log(`Without "${name}", seed ${seed} fails. ${failure.message.slice(0, 120)}`);
    return true;
  }
  console.log(`Without "${name}", ${MAX_SCHEDULES} schedules pass: NOT CAUGHT.`);
  return false;
}

const [asked] = process.argv.slice(2);
const runApart = (name: string) =>
  spawnSync(process.execPath, [import.meta.filename, name], { stdio: "inherit" }).status === 0;
const isCaughtOrExcused = ([name, { whyUnseen }]: [string, Rule]) => {
  if (whyUnseen) console.log(`"${name}" is not tried: ${whyUnseen}.`);
  return whyUnseen !== undefined || runApart(name);
};
const results = asked ? [await isCaught(asked)] : Object.entries(RULES).map(isCaughtOrExcused);
process.exitCode = results.every(Boolean) ? 0 : 1;
