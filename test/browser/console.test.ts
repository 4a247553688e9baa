import { request } from "node:http";
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { SCENE_SPOKES, setScene } from "../../cli/commands/demo-scene.ts";
import { environmentUnder } from "../../infra/local/env-file.ts";
import { CHROMIUM, launchBrowser, serveConsole } from "../support/browser.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, secret, useStage } from "../support/stage.ts";

// One story on the demo's live fleet: each test goes on from where the one before left it.

describe.skipIf(!CHROMIUM)("the console", () => {
  const stage = useStage({ spokes: SCENE_SPOKES, isLive: true, keepsBundles: true });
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
    await shows(dialog(), "may go on");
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
    await go("/bundles/note");
    await button("Restore").click();
    await shows(dialog(), `${MARKUP}1`);
    expect(await page.locator("main img, dialog img").count()).toBe(0);
    const sent = (await Promise.all(replies)).join();
    expect(sent).toContain("***");
    for (const value of [PLANTED, btoa(PLANTED).slice(0, 16)]) expect(sent).not.toContain(value);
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
    // One for each poll, and at most one look at the two partitions of Spokes. One Bundle's deliveries take four.
    expect(queries.length).toBeGreaterThan(0);
    expect(queries.length).toBeLessThanOrEqual(2 + 2);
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
