import { describe, expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, hookJob, secret, threeWaves } from "../support/memory/manifests.ts";

const SPOKES = ["dev", "staging", "prod-1", "prod-2"];
const vault = (v: string) => [configMap("vault", { v }), secret("vault", { password: "${hashgate:values.password}" })];
const fromDb = (follow: boolean) => ({ valuesFrom: [{ secret: { name: "db" }, follow }] });

/** The different passwords that the spokes hold. */
const passwords = (fleet: MemoryFleet) => [
  ...new Set(SPOKES.map((spoke) => atob(fleet.live(spoke, "Secret", "vault").data.password))),
];

async function fleetWithPassword(password: string) {
  const fleet = await MemoryFleet.with(...SPOKES);
  await fleet.setSecret("db", { password });
  return fleet;
}

describe("a Secret that is not followed", () => {
  it("makes a revision, whose rollback names the Secret that it restores and not the value", async () => {
    const fleet = await fleetWithPassword("revoked");
    await fleet.push("vault", vault("1"), { ...threeWaves(), ...fromDb(false) });
    await fleet.setSecret("db", { password: "new" });
    expect(fleet.status("vault")).toMatchObject({ reason: "UpToDate", revision: 2 });
    const result = await fleet.rollBack("vault");
    expect(result.preview).toMatchObject({ hubSecrets: ["db"], secretObjects: ["Secret/default/vault"] });
    expect(JSON.stringify(result)).not.toContain("revoked");
  });

  it("can be followed from then on with no write", async () => {
    const fleet = await fleetWithPassword("first");
    await fleet.push("vault", vault("1"), { ...threeWaves(), ...fromDb(false) });
    expect(await fleet.writesOf(() => fleet.push("vault", vault("1"), { ...threeWaves(), ...fromDb(true) }))).toEqual(
      [],
    );
    expect(fleet.status("vault").reason).toBe("UpToDate");
  });
});

describe("a followed Secret", () => {
  it("keeps its newest value through a rollback, and rotates under a pin", async () => {
    const fleet = await fleetWithPassword("first");
    for (const v of ["1", "2"]) await fleet.push("vault", vault(v), { ...threeWaves(), ...fromDb(true) });
    await fleet.setSecret("db", { password: "second" });
    expect((await fleet.rollBack("vault", { pin: true })).preview.secretObjects).toEqual([]);
    expect([fleet.status("vault").reason, passwords(fleet)]).toEqual(["RolledBack", ["second"]]);
    await fleet.setSecret("db", { password: "third" });
    expect([fleet.values("vault"), passwords(fleet)]).toEqual([["1", "1", "1", "1"], ["third"]]);
    const [newest] = (await fleet.ask("history", "vault")).operations;
    expect(newest).toMatchObject({
      kind: "Rotation",
      outcome: "Succeeded",
      cause: expect.stringContaining("Secret/db"),
    });
  });

  it("keeps its last values when it is deleted, with a warning", async () => {
    const fleet = await fleetWithPassword("first");
    await fleet.push("vault", vault("1"), fromDb(true));
    fleet.remove("Secret", "db");
    await fleet.rest();
    expect(fleet.status("vault").warnings).toEqual([expect.stringContaining("Secret/db does not exist")]);
    expect(passwords(fleet)).toEqual(["first"]);
  });

  it("rotates what each wave holds, in wave order, with no approval and no hook, and ends no rollback", async () => {
    const fleet = await fleetWithPassword("first");
    const objects = (v: string) => [...vault(v), hookJob("migrate", `migrate:${v}`)];
    await fleet.push("vault", objects("1"), fromDb(true));
    await fleet.push("vault", objects("2"), { ...fromDb(true), ...threeWaves({ prod: { approval: true } }) });
    await fleet.rollBack("vault", { wave: "staging" });
    const [first, second, ...later] = await fleet.writesOf(() => fleet.setSecret("db", { password: "second" }));
    expect([first, second, ...later.sort()]).toEqual(SPOKES.map((spoke) => `${spoke} wrote Secret/vault`));
    expect([fleet.values("vault"), passwords(fleet)]).toEqual([["2", "1", "1", "1"], ["second"]]);
    expect(fleet.status("vault")).toMatchObject({ reason: "RolledBack", revision: 2 });
  });
});
