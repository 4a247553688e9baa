import { expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, deployment, wave } from "../support/memory/manifests.ts";

const note = (v: string) => [configMap("note", { v })];
const toHook = { notifications: [{ secretName: "hook" }] };

/** Each notification once, such as "WavePassed 1 canary". */
const summary = (notifications) =>
  [...new Map(notifications.map((each) => [each.id, each])).values()].map(({ reason, revision, wave }) =>
    [reason, revision, wave].filter(Boolean).join(" "),
  );

/** The Secrets `hook` and `chat` each name a webhook. */
async function fleetWithWebhooks() {
  const fleet = await MemoryFleet.with("canary", "prod");
  const webhooks = { hook: [], chat: [], isDown: false };
  fleet.world.onPost = (url, body) => {
    if (webhooks.isDown) throw new Error("it answered 503");
    webhooks[new URL(url).pathname.slice(1)].push(JSON.parse(body));
  };
  for (const name of ["hook", "chat"]) await fleet.setSecret(name, { url: `https://hooks.invalid/${name}` });
  return { fleet, webhooks };
}

it("tells of the start, each wave, the wait for approval, the halt and the rollback, and then of nothing", async () => {
  const { fleet, webhooks } = await fleetWithWebhooks();
  const rollout = { waves: [wave("canary"), wave("prod", { approval: true })], onFailure: "Rollback" };
  for (const [tag, newTag] of [
    ["1", "1"],
    ["2", "broken"],
  ]) {
    const overrides = [{ spokeSelector: wave("prod").spokeSelector, images: [{ name: "app", newTag }] }];
    await fleet.push("shop", [deployment("app", `app:${tag}`)], { ...toHook, rollout, overrides });
    await expect(fleet.approve("shop", { wave: "canary" })).rejects.toThrow("not of wave canary");
    await fleet.approve("shop", { wave: "prod" });
  }
  await fleet.sweep();
  await fleet.audit();
  const story = [
    ...["RolloutStarted 1", "WavePassed 1 canary", "AwaitingApproval 1 prod", "WavePassed 1 prod", "Succeeded 1"],
    ...["RolloutStarted 2", "WavePassed 2 canary", "AwaitingApproval 2 prod", "Halted 2 prod", "RolledBack 3"],
  ];
  expect(summary(webhooks.hook)).toEqual(story);
  expect(webhooks.hook).toHaveLength(story.length);
  expect(summary([...fleet.world.referee.notifications.values()])).toEqual(story);
  expect(webhooks.hook[7].message).toContain("hashgate approve shop --revision 2 --wave prod");
});

it("tells once of drift on every spoke, of a stall, and of the end of each", async () => {
  const { fleet, webhooks } = await fleetWithWebhooks();
  await fleet.push("note", note("1"), toHook);
  for (const spoke of ["canary", "prod"]) fleet.editByHand(spoke, "note", { v: "edited" });
  await fleet.audit();
  await fleet.audit();
  await fleet.backfill({ force: true });
  await fleet.push("note", note("1"), { ...toHook, valuesFrom: [{ secret: { name: "absent" } }] });
  await fleet.sweep();
  await fleet.push("note", note("1"), toHook);
  expect(summary(webhooks.hook)).toEqual([
    "RolloutStarted 1",
    "Succeeded 1",
    "Drifted 1",
    "Recovered 1",
    "Stalled 1",
    "Recovered 1",
  ]);
  expect(webhooks.hook[2].message).toMatch(/2 of 2 spokes.*hashgate why note --spoke canary$/);
});

it("sends a receiver only its reasons, and keeps users' text out of Slack's markup", async () => {
  const { fleet, webhooks } = await fleetWithWebhooks();
  const sourceRef = "<!channel> <https://example.test|*click*> & ```";
  const notifications = [{ secretName: "chat", format: "Slack", reasons: ["RolloutStarted"] }, { secretName: "hook" }];
  fleet.putBundle("note", note("1"), { notifications });
  fleet.put("Bundle", "note", { metadata: { annotations: { "hashgate.dev/source-ref": sourceRef } } });
  await fleet.rest();
  expect(webhooks.hook).toMatchObject([{ sourceRef }, { sourceRef }]);
  const plain = { text: { type: "plain_text" } };
  expect(webhooks.chat).toMatchObject([{ mrkdwn: false, blocks: [plain, plain] }]);
  expect(JSON.stringify(webhooks.chat)).toContain("&lt;!channel&gt;");
  expect(JSON.stringify(webhooks.chat)).not.toMatch(/[<>]/);
});

it("goes on while a receiver fails, warns of it, and catches up in order", async () => {
  const { fleet, webhooks } = await fleetWithWebhooks();
  webhooks.isDown = true;
  for (const v of ["1", "2"]) await fleet.push("note", note(v), toHook);
  expect(fleet.status("note")).toMatchObject({
    reason: "UpToDate",
    warnings: [expect.stringMatching(/Secret\/hook .*503/)],
  });
  webhooks.isDown = false;
  await fleet.sweep();
  expect(summary(webhooks.hook)).toEqual(["RolloutStarted 1", "Succeeded 1", "RolloutStarted 2", "Succeeded 2"]);
  expect(fleet.status("note").warnings).toBeUndefined();
});

it("tells a Bundle's own receiver that its first push is broken, even once the Bundle has been deleted", async () => {
  const { fleet, webhooks } = await fleetWithWebhooks();
  webhooks.isDown = true;
  await fleet.push("note", [], { ...toHook, sources: [{ inline: "{not yaml" }] });
  fleet.remove("Bundle", "note");
  await fleet.rest();
  webhooks.isDown = false;
  await fleet.sweep();
  expect(summary(webhooks.hook)).toEqual(["Stalled"]);
});
