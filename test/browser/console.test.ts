import { request } from "node:http";
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { SCENE_SPOKES, setScene } from "../../cli/commands/demo-scene.ts";
import { environmentUnder } from "../../infra/local/env-file.ts";
import { CHROMIUM, launchBrowser, serveConsole } from "../support/browser.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, secret, useStage } from "../support/stage.ts";

// One story on the demo's live fleet: each test goes on from where the one before left it.

describe.skipIf(!CHROMIUM)("the console", () => {
  const stage = useStage({
    spokes: SCENE_SPOKES,
    isLive: true,
    keepsBundles: true,
    stack: { namespaces: { hashgate: {}, team: {} } },
  });
  const { hub, until, rest } = stage;
  const PLANTED = "pl4nted-s3cret";
  const MARKUP = '<img src=x onerror="document.title=1">';
  let [browser, served, page] = [undefined, undefined, undefined];
  const [replies, complaints] = [[], []];

  const serve = (policy: string, ...args: string[]) =>
    serveConsole(["ui", ...args], { HASHGATE_DEPLOYMENT: "hashgate", ...environmentUnder(stage.fleet.runner, policy) });

  async function open(url: string, options = {}) {
    const tab = await browser.newPage(options);
    tab.on("pageerror", (error) => complaints.push(error.message));
    tab.on(
      "console",
      (message) => /Content Security|TrustedHTML/.test(message.text()) && complaints.push(message.text()),
    );
    tab.on("request", (sent) => sent.url().startsWith(new URL(url).origin) || complaints.push(sent.url()));
    tab.on("response", (response) => replies.push(response.text().catch(() => "")));
    await tab.goto(url);
    return tab;
  }

  const go = (address: string) => page.goto(served.origin + address);
  const shows = (locator, text: string | RegExp) =>
    eventually(async () => expect(await locator.innerText()).toMatch(text));
  const lists = (locator, texts: unknown[]) =>
    eventually(async () => expect(await locator.allInnerTexts()).toEqual(texts));
  const wave = (name: string) => page.getByLabel(`Wave ${name}`, { exact: true });
  const button = (name: string, within = page) => within.getByRole("button", { name, exact: true });
  const dialog = () => page.getByRole("dialog");
  const rowNames = () => page.locator("tbody th .name");
  const webImage = async (spoke: string) =>
    (await stage.spoke(spoke).get("shop:deployments/web")).spec.template.spec.containers[0].image;

  /** Confirms the open dialog, once it shows the command that does the same. */
  async function confirm(label: string, command: string) {
    await shows(dialog().locator(".command code"), `hashgate ${command} -n hashgate`);
    await button(label, dialog()).click();
    await dialog().waitFor({ state: "detached" });
  }

  beforeAll(async () => {
    await setScene(stage.fleet, () => {});
    [browser, served] = await Promise.all([launchBrowser(), serve("hashgate-operator")]);
    page = await open(served.url);
  });
  afterEach(() => expect(complaints.splice(0)).toEqual([]));
  afterAll(() => Promise.all([browser?.close(), served?.stop()]));

  it("puts what needs a person first, and then each Bundle's state and version on each spoke", async () => {
    await lists(page.getByLabel("Needs a person").getByRole("link"), ["search", "shop", "metrics"]);
    for (const label of [
      "shop on dev-1: Ready, has v1.2.0",
      "shop on prod-eu-1: Needs approval, has v1.0.0",
      "search on dev-1: Failed, has v2.4.0",
      "metrics on prod-us-1: Drifted, has v0.9.4",
    ]) {
      await page.getByLabel(label).waitFor();
    }
    expect([page.url(), await page.title()]).toEqual([`${served.origin}/`, "(3) hashgate · hashgate"]);
  });

  it("searches, filters and groups, and keeps that in the address", async () => {
    await page.keyboard.press("/");
    await page.keyboard.type("env=prod");
    await lists(rowNames(), ["prod-eu-1", "prod-us-1"]);
    await page.getByRole("searchbox").fill("v1.2");
    await lists(rowNames(), ["dev-1", "staging-1"]);
    for (const text of ["v1.0.0 shop", "shop env==prod", "shop rev 1"]) {
      await page.getByRole("searchbox").fill(text);
      await lists(rowNames(), ["prod-eu-1", "prod-us-1"]);
    }
    await page.getByRole("searchbox").fill("no-such-thing");
    await page.getByRole("link", { name: "Show everything" }).click();
    await page.getByRole("button", { name: /^Drifted/ }).click();
    await page.getByLabel("Group by").selectOption("region");
    await page.reload();
    await lists(page.locator("tbody th"), ["region=us 1", "prod-us-1"]);
  });

  it("is walked by keyboard to a delivery, which names the object that fails", async () => {
    await go("/?q=search");
    await page.getByLabel(/^search on dev-1/).waitFor();
    await page.getByRole("link", { name: "dev-1", exact: true }).focus();
    for (const key of ["ArrowDown", "ArrowRight", "ArrowUp", "Enter"]) await page.keyboard.press(key);
    await shows(page.locator(".objects summary").first(), /Deployment.*search\s+Failed[\s\S]*search:2\.4\.0-broken/);
    expect(page.url()).toBe(`${served.origin}/bundles/search/spokes/dev-1`);
    await shows(page.getByLabel("Pods"), /search-\S+\s+(CrashLoopBackOff|Error)\s+\d+\s+\w+: 1/);
  });

  it("shows waves as a pipeline, a soak's time left, the history and the diff of any two revisions", async () => {
    await go("/bundles/ingress");
    await shows(wave("staging"), /Soaking[\s\S]*v4\.12\.0[\s\S]*\d+ min left/);
    await shows(wave("prod"), /Queued[\s\S]*v4\.11\.2/);
    await go("/bundles/shop");
    await page.getByLabel("History").getByRole("link").first().click();
    await shows(page.locator(".diff").first(), /- .*web:1\.1\.0\s+\+ .*web:1\.2\.0/);
    await page.getByLabel("From").selectOption("1");
    await shows(page.locator(".changes"), /- .*web:1\.0\.0\s+\+ .*web:1\.2\.0/);
  });

  it("shows what a spoke holds, why it is behind, its drift, and where each image is", async () => {
    await go("/spokes/prod-us-1");
    await shows(page.getByRole("row", { name: /^shop/ }), /revision 3 waits for approval[\s\S]*shop\/web:1\.0\.0/);
    await page.getByRole("link", { name: "metrics", exact: true }).click();
    await shows(page.locator(".facts"), /Drift\s+.*metrics was edited/);
    await go("/images?q=shop/web");
    await lists(page.locator("tbody tr"), [
      expect.stringMatching(/web:1\.0\.0[\s\S]*prod-eu-1[\s\S]*prod-us-1/),
      expect.stringMatching(/web:1\.2\.0[\s\S]*dev-1[\s\S]*staging-1/),
    ]);
    await page.getByRole("searchbox").fill("prod-eu v1.0.0 shop/web");
    await lists(page.locator("tbody .spoke-links"), ["prod-eu-1"]);
  });

  it("fits a narrow window in the dark", async () => {
    const small = await open(served.url, { colorScheme: "dark", viewport: { width: 380, height: 700 } });
    onTestFinished(() => small.close());
    for (const address of ["/", "/bundles/shop", "/spokes/dev-1", "/bundles/shop/spokes/dev-1", "/images"]) {
      await small.goto(served.origin + address);
      await small.locator("table, .facts").last().waitFor();
      expect(await small.evaluate(() => document.documentElement.scrollWidth), address).toBeLessThanOrEqual(380);
    }
  });

  it.each(["hashgate-read-only", "viewer"])("reads under the policy %s, with its acts off", async (policy) => {
    const other = await serve(policy);
    const tab = await open(other.url);
    onTestFinished(() => tab.close().then(other.stop));
    await shows(tab.locator("#read-only"), "only reads hashgate");
    await tab.getByLabel("shop on prod-eu-1: Needs approval").waitFor();
    await button("Review and approve", tab).click({ force: true });
    await tab.goto(`${other.origin}/bundles/shop/diff?from=2&to=3`);
    await shows(tab.locator(".changes"), /\+ .*web:1\.2\.0/);
    await tab.goto(`${other.origin}/bundles/shop`);
    await tab.getByLabel("History").waitFor();
    expect(await tab.locator("main button:not([aria-disabled=true])").count()).toBe(0);
    await until("shop", "AwaitingApproval");
  });

  it("approves the revision that it showed, and not one that came meanwhile", async () => {
    await go("/");
    await button("Review and approve").click();
    await shows(dialog(), /Revision 3 goes to 2 spokes[\s\S]*- .*web:1\.0\.0\s+\+ .*web:1\.2\.0/);
    const [{ inline }] = (await hub.get("bundles/shop")).spec.sources;
    await hub.patch("bundles/shop", {
      metadata: { annotations: { "hashgate.dev/source-ref": "v1.3.0" } },
      spec: { sources: [{ inline: inline.replace("web:1.2.0", "web:1.3.0") }] },
    });
    await until("shop", "AwaitingApproval", { revision: 4 });
    await button("Approve revision 3").click();
    await shows(dialog().getByRole("alert"), "Nothing was done");
    expect(await webImage("prod-eu-1")).toMatch(/:1\.0\.0$/);
    await button("Review again").click();
    await confirm("Approve revision 4", "approve shop --revision 4 --wave prod");
    await page.getByLabel("shop on prod-eu-1: Ready, has v1.3.0").waitFor();
    expect(await webImage("prod-eu-1")).toMatch(/:1\.3\.0$/);
  });

  it("rolls one wave back, and promotes to it again", async () => {
    await until("shop", "UpToDate");
    await go("/bundles/shop");
    await button("Roll back to rev 1", wave("prod")).click();
    await confirm("Roll back to revision 1", "rollback shop --to 1 --wave prod");
    await eventually(async () => expect(await webImage("prod-us-1")).toMatch(/:1\.0\.0$/));
    expect(await webImage("dev-1")).toMatch(/:1\.3\.0$/);
    await button("Promote rev 4", wave("prod")).click();
    await confirm("Promote revision 4", "promote shop --revision 4 --wave prod");
    await eventually(async () => expect(await webImage("prod-us-1")).toMatch(/:1\.3\.0$/));
  });

  it("rolls a halted Bundle back everywhere, but not past a push that came meanwhile", async () => {
    await go("/bundles/search");
    await shows(wave("dev"), "Halted");
    await button("Roll back everywhere").click();
    await shows(dialog(), /- .*search:2\.4\.0-broken\s+\+ .*search:2\.3\.1/);
    const [{ inline }] = (await hub.get("bundles/search")).spec.sources;
    await hub.patch("bundles/search", { spec: { sources: [{ inline: inline.replace("2.4.0-", "2.4.1-") }] } });
    await eventually(async () => expect((await hub.get("bundles/search")).status.revision).toBe(3));
    await button("Roll back to revision 1", dialog()).click();
    await shows(dialog().getByRole("alert"), "Nothing was done");
    await button("Review again").click();
    await confirm("Roll back to revision 1", "rollback search --to 1");
    await shows(wave("dev"), /v2\.3\.1[\s\S]*1 ready/);
  });

  it("unpins a Bundle that a rollback pinned, which then takes what the hub holds", async () => {
    expect(await stage.fleet.cli(["rollback", "search", "--to", "1", "--pin"])).toMatchObject({ code: 0 });
    const [{ inline }] = (await hub.get("bundles/search")).spec.sources;
    await hub.patch("bundles/search", { spec: { sources: [{ inline: inline.replace("2.4.1-broken", "2.4.2") }] } });
    await rest();
    await until("search", "RolledBack");
    await button("Unpin").click();
    await shows(dialog(), "Unless a fix has been pushed, this undoes the rollback.");
    await confirm("Unpin", "resume bundle/search");
    await until("search", "UpToDate");
    const { spec } = await stage.spoke("prod-us-1").get("search:deployments/search");
    expect(spec.template.spec.containers[0].image).toMatch(/:2\.4\.2$/);
  });

  it.each([
    ["/bundles/backups", "bundle/backups", "Pause", "Resume"],
    ["/spokes/prod-eu-1", "spoke/prod-eu-1", "Pause", "Resume"],
    ["/", "--all", "Pause all", "Resume all"],
  ])("pauses and resumes at %s", async (address, target, pause, resume) => {
    await go(address);
    await button(pause).click();
    await page.getByLabel("Reason").fill("a freeze");
    await confirm("Pause", `pause ${target} --reason 'a freeze'`);
    await stage.put("backups", [configMap("backups", { address })], { defaultNamespace: "backups" });
    await until("backups", "Paused");
    await button(resume).click();
    await shows(dialog(), "will go on");
    await confirm("Resume", `resume ${target}`);
    await until("backups", "UpToDate");
  });

  it("keeps users' text as text, and sends no secret value to the browser", async () => {
    await hub.create("secrets", secret("db", { password: PLANTED }));
    for (const version of ["1", "2"]) {
      const objects = [
        secret("own", { key: PLANTED + version }),
        configMap("note", { password: "${hashgate:values.password}", markup: MARKUP + version }),
      ];
      await stage.deliver("note", objects, { valuesFrom: [{ secret: { name: "db" } }] });
      await hub.patch("bundles/note", { metadata: { annotations: { "hashgate.dev/source-ref": MARKUP } } });
    }
    await go("/bundles/note/spokes/dev-1");
    for (const name of [/ConfigMap/, /Secret/]) await page.locator("summary", { hasText: name }).click();
    await shows(page.locator(".objects"), MARKUP);
    await go("/bundles/note/diff");
    await shows(page.locator(".changes"), `${MARKUP}2`);
    await stage.deliver(
      "note",
      [
        secret("own", { key: `${PLANTED}3` }),
        configMap("note", { password: "${hashgate:values.password}", markup: `${MARKUP}2` }),
      ],
      { valuesFrom: [{ secret: { name: "db" } }] },
    );
    const viewer = await serve("viewer");
    const tab = await open(viewer.url);
    onTestFinished(() => tab.close().then(viewer.stop));
    await tab.goto(`${viewer.origin}/bundles/note/diff`);
    await shows(tab.locator(".notice"), "Secret values are not compared");
    await go("/bundles/note");
    await button("Restore").last().click();
    await shows(dialog(), `${MARKUP}1`);
    expect(await page.locator("main img, dialog img").count()).toBe(0);
    const sent = (await Promise.all(replies)).join();
    expect(sent).toContain("***");
    for (const value of [PLANTED, btoa(PLANTED).slice(0, 16)]) expect(sent).not.toContain(value);
  });

  describe("at the moments that matter", () => {
    const PROD = ["prod-eu-1", "prod-us-1"];
    const waves = [
      { name: "early", spokeSelector: { matchExpressions: [{ key: "env", operator: "NotIn", values: ["prod"] }] } },
      { name: "prod", approval: true },
    ];
    const parts = (count: number, v: string) =>
      Array.from({ length: count }, (_, index) => configMap(`part-${index}`, { v }));
    const push = (objects: object[], spec = {}) => stage.put("parts", objects, { rollout: { waves }, ...spec });
    const valueOn = async (spoke: string) => (await stage.spoke(spoke).get("configmaps/part-0"))?.data.v;
    const outcome = () => page.locator(".outcome");

    it("shows a first approval's content and a dry run, and refuses it once another spoke has joined the wave", async () => {
      await push(parts(10, "one"));
      await until("parts", "AwaitingApproval");
      await go("/bundles/parts");
      await button("Review and approve").click();
      await shows(dialog(), /2 spokes accepted every changed object[\s\S]*nothing yet[\s\S]*\+ {2}v: one/);
      await hub.patch("spokes/staging-1", { metadata: { labels: { env: "prod" } } });
      onTestFinished(() => hub.patch("spokes/staging-1", { metadata: { labels: { env: "staging" } } }).then(rest));
      await push(parts(10, "two"));
      await until("parts", "AwaitingApproval", { revision: 2 });
      await button("Approve revision 1").click();
      await shows(dialog().getByRole("alert"), /Nothing was done.*staging-1 would now be changed too/);
      expect(await valueOn("prod-eu-1")).toBeUndefined();
    });

    it("shows the outcome of an act whose dialog was closed while it was sent, or whose reply was lost", async () => {
      await go("/bundles/parts");
      const [arrived, closed] = [Promise.withResolvers(), Promise.withResolvers()];
      await page.route("**/api/act", (route) => arrived.resolve() ?? closed.promise.then(() => route.continue()), {
        times: 1,
      });
      await button("Review and approve").click();
      await button("Approve revision 2").click();
      await arrived.promise;
      await button("Close", dialog()).click();
      closed.resolve();
      await shows(outcome(), "Approved wave prod of parts, revision 2");
      await until("parts", "UpToDate");
      await eventually(async () => expect(await page.evaluate(() => document.activeElement.tagName)).toBe("MAIN"));

      await page.route("**/api/act", (route) => route.abort(), { times: 1 });
      await button("Pause").click();
      await button("Pause", dialog()).click();
      await shows(dialog().getByRole("alert"), "It is not known whether this was done");
    });

    it("freezes a wave in one act, says that this holds a rollback, and offers the resume", async () => {
      await push(parts(10, "three"));
      await until("parts", "AwaitingApproval");
      const dryRun = await stage.fleet.cli("approve parts --dry-run".split(" "), { as: "readOnly" });
      expect(dryRun.stdout).toMatch(/Nothing was changed[\s\S]*parts +prod +prod-eu-1, prod-us-1 +2 +3 +goes/);
      await stage.control("approve", { bundle: "parts" });
      await until("parts", "UpToDate");
      await go("/bundles/parts");
      await button("Restore").last().click();
      await shows(
        page.getByLabel("What follows"),
        /Goes\s+early[\s\S]*Waits\s+prod[\s\S]*wave prod waits for approval/,
      );
      await page.keyboard.press("Escape");
      await button("Pause its spokes", wave("prod")).click();
      await page.getByLabel("Reason").fill("the sale");
      await page.getByLabel("Until").fill("2020-01-01");
      await shows(dialog().getByRole("alert"), "is in the past");
      expect(await dialog().innerText()).not.toContain("The pause ends");
      await page.getByLabel("Until").fill("tomorrow");
      await page.keyboard.press("Enter");
      await shows(wave("prod"), /Paused\s+2 of 2.* until .*\(the sale\)/);

      await button("Roll back to rev 2", wave("prod")).click();
      await shows(dialog(), /No spoke changes for now[\s\S]*A pause holds it on prod-eu-1, prod-us-1/);
      await confirm("Roll back to revision 2", "rollback parts --to 2 --wave prod");
      await shows(outcome(), "A pause holds it");
      await shows(page.locator(".page-head"), "the rollback to revision 2 has not reached prod-eu-1");
      expect(await valueOn("prod-eu-1")).toBe("three");
      await button("Resume", outcome()).click();
      await confirm("Resume", "resume spoke/prod-eu-1 spoke/prod-us-1");
      await eventually(async () => expect(await Promise.all(PROD.map(valueOn))).toEqual(["two", "two"]));
    });

    it("names every drifted field, beside the wait of a spoke that is held, and keeps the time of the audit current", async () => {
      await go("/bundles/parts/spokes/prod-eu-1");
      for (const index of [0, 1, 2, 3, 4])
        await stage.spoke("prod-eu-1").patch(`configmaps/part-${index}`, { data: { v: "mine" } });
      const startMs = Date.now();
      await stage.fleet.cli(["audit"]);
      await eventually(async () =>
        expect((await page.locator(".facts").innerText()).match(/by-hand/g)).toHaveLength(5),
      );
      await shows(page.locator(".page-head"), "Rolled back");
      await go("/spokes/dev-1");
      expect(Date.parse(await page.locator(".facts time").getAttribute("datetime"))).toBeGreaterThan(startMs);
      await go("/?q=parts&state=drifted");
      await page.getByLabel("parts on prod-eu-1: Rolled back and drifted").waitFor();
    });

    it("names each object of a deletion that waits, and does not call its wave passed", async () => {
      await stage.deliver(
        "many",
        parts(10, "1").map((part) => ({ ...part, metadata: { name: `many-${part.metadata.name}` } })),
      );
      await stage.put("many", [configMap("many-part-0", { v: "1" }), configMap("many-part-1", { v: "1" })]);
      await until("many", "AwaitingApproval");
      await go("/bundles/many");
      await shows(page.locator(".stage header"), "Needs approval");
      await button("Review the deletions").click();
      await lists(
        dialog().locator(".deletions li"),
        [2, 3, 4, 5, 6, 7, 8, 9].map((index) => `ConfigMap/default/many-part-${index}`),
      );
      await page.goBack();
      await dialog().waitFor({ state: "detached" });
    });

    it("needs a person for a paused Bundle that fails, and for a selector that matches nothing", async () => {
      await stage.put("typo", [configMap("typo")], { spokeSelector: { matchLabels: { env: "prdo" } } });
      await stage.put("refused", [configMap("refused", { "not a key": "" })]);
      await until("refused", "SpokesFailed");
      await stage.control("pause", { target: { kind: "bundle", name: "refused" } });
      await until("refused", "Paused");
      await go("/");
      await shows(page.getByLabel("Needs a person"), /Failing\s+refused[\s\S]*No spokes\s+typo/);
    });

    it("has the record, with what was done to a Bundle that is gone, as the command has it", async () => {
      for (const name of ["parts", "many", "typo", "refused"]) await hub.discard(`bundles/${name}`);
      await rest();
      await go("/record?q=env%3Dprod+parts&kind=Approval");
      await lists(page.locator("tbody .wide"), [
        expect.stringContaining("wave prod of revision 3"),
        expect.stringContaining("wave prod of revision 2"),
      ]);
      const { data } = await stage.json(
        "history -l env=prod --since 30d --kind approval,pause --bundle parts".split(" "),
      );
      expect(data.entries.slice(0, 3)).toMatchObject([
        { kind: "Pause", spokes: PROD, reason: "the sale", by: expect.stringContaining("operator") },
        { kind: "Approval", bundle: "parts", revision: 3, by: "user/test" },
        { kind: "Approval", bundle: "parts", revision: 2 },
      ]);
    });

    it("gives a team with nothing yet advice that works as it is typed", async () => {
      const team = await serve("team-operator", "-n", "team");
      const tab = await open(team.url);
      onTestFinished(() => tab.close().then(team.stop));
      await shows(tab.locator(".notice").first(), "hub namespace hashgate for a SpokeGrant");
      const [, ...args] = (await tab.locator(".notice code").last().innerText())
        .replace("NAME", "first")
        .replace("FOLDER", "-")
        .split(" ");
      expect(await stage.fleet.cli(args, { stdin: JSON.stringify(configMap("first")) })).toMatchObject({ code: 0 });
      await shows(tab.getByLabel("Needs a person"), /No spokes\s+first/);
    });

    it("says what is wrong with an address, follows the arrow keys in a narrow window, and is not live while the fleet hangs", async () => {
      await go("/bundles/shop/diff?from=abc");
      await shows(page.locator(".warning").first(), 'no revision\'s number for "from"');
      const small = await open(served.url, { viewport: { width: 375, height: 700 } });
      onTestFinished(() => small.close());
      await small.getByLabel(/^shop on dev-1/).waitFor();
      await small.locator("tbody th a").first().focus();
      for (const _ of [1, 2, 3]) await small.keyboard.press("ArrowRight");
      await eventually(async () =>
        expect(await small.evaluate(() => document.activeElement.getBoundingClientRect().right)).toBeLessThan(375),
      );
      await small.route("**/api/fleet*", () => {});
      await eventually(async () => expect(await small.locator(".freshness").innerText()).toContain("Stale"), 25_000);
    });
  });

  it("reads only the Bundles' own rows while nothing changes", async () => {
    await go("/");
    await rest();
    const poll = async () => (await page.waitForResponse(/api\/fleet/)).json();
    // The health checks of the Bundle that soaks change its row, so this looks for three polls between two checks.
    const queries = await eventually(async () => {
      const first = await poll();
      const since = stage.fleet.mark();
      const polls = [first, await poll(), await poll()];
      for (const each of polls) expect(each).toMatchObject({ version: first.version, isReading: false });
      return since.calls().filter(({ caller, operation }) => caller.includes("operator") && /Query/.test(operation));
    });
    // One for each poll, and at most one look at the two partitions of Spokes and the two of sets. One Bundle's deliveries take four.
    expect(queries.length).toBeGreaterThan(0);
    expect(queries.length).toBeLessThanOrEqual(2 + 2 + 2);
  });

  it.each([
    ["no token", () => ({ authorization: "" }), 401],
    ["another token", () => ({ authorization: "Bearer guess" }), 401],
    ["another Host", () => ({ host: "rebound.example.test" }), 403],
    ["another Origin", () => ({ origin: "http://127.0.0.1:1" }), 403],
    ["a form's type", () => ({ "content-type": "text/plain" }), 415],
    ["its own Origin", () => ({ origin: served.origin }), 200],
  ])("answers a request with %s", async (_what, differing, status) => {
    const authorization = `Bearer ${new URL(served.url).searchParams.get("token")}`;
    const headers = { authorization, "content-type": "application/json", ...differing() };
    const response = await new Promise((resolve) =>
      request(`${served.origin}/api/plan`, { method: "POST", headers }, resolve).end(
        JSON.stringify({ act: { action: "pause", target: { kind: "all" } } }),
      ),
    );
    expect(response.resume().statusCode).toBe(status);
    expect(response.headers["content-security-policy"]).toContain("default-src 'none'");
  });

  it("says what to do without a token, at an unknown address, and when its data is stale", async () => {
    const stranger = await open(served.origin);
    await shows(stranger.locator(".notice"), "Open the address that hashgate ui printed");
    await go("/bundles/absent");
    await shows(page.locator(".notice"), "hashgate has no Bundle absent");
    expect(await served.stop()).toBe(0);
    await shows(page.getByRole("alert"), /may be out of date.*Start it again/);
    await shows(page.locator(".freshness"), "Stale");
  });
});
