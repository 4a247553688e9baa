import { randomBytes } from "node:crypto";
import * as fc from "fast-check";
import { loadAll } from "js-yaml";
import { beforeAll, describe, expect, it } from "vitest";
import { Keyring } from "../../shared/sources/sops/keyring.ts";
import { newAgeKey, sops } from "../support/sops.ts";

// What the real program encrypts, decrypted by both.

let key: Awaited<ReturnType<typeof newAgeKey>>;
beforeAll(async () => {
  key = await newAgeKey();
});

const encrypted = (name: string, content: string | Buffer, ...flags: string[]) =>
  sops(["--encrypt", "--age", key.recipient, ...flags], name, content);
const theirs = (name: string, bytes: Buffer) => sops(["decrypt"], name, bytes, key.identity);
const noKms = () => Promise.reject(new Error("no KMS here"));
const ours = (name: string, bytes: Buffer, keys = { "a.agekey": `# created: today\n${key.identity}\n` }) =>
  new Keyring({ name: "age", keys }, noKms).decrypt(bytes, name);

const SECRET = `# about the file
apiVersion: v1
kind: Secret
metadata: {name: db, labels: {a: "1"}}
stringData:
  # about the password
  password: "hunter2: \\"quoted\\" é"
  key: |
    one
    two
  empty: ""
`;
const TYPES = `int: 3
negative: -7
float: 1.5
small: 0.000001
yes: true
no: false
nothing: null
quoted: "007"
list:
  # in a list
  - a
  - {b: [1, 2]}
  - []
"10": ten
"2": two
map: {}
`;

describe("a file decrypts as with sops", () => {
  it.each<[string, string, string, ...string[]]>([
    ["a Secret", "a.yaml", SECRET],
    ["only its data", "a.yaml", SECRET, "--encrypted-regex", "^(data|stringData)$"],
    ["with a MAC of only that", "a.yaml", SECRET, "--encrypted-regex", "^stringData$", "--mac-only-encrypted"],
    ["several documents", "a.yaml", `${SECRET}---\n${SECRET.replace("db", "cache")}`],
    ["every type", "a.yaml", TYPES],
    ["every type, left plain", "a.yaml", `${TYPES}secret: a`, "--encrypted-regex", "^secret$"],
    [
      "a date, left plain",
      "a.yaml",
      "day: 2024-01-02\nat: 2024-01-02T03:04:05Z\nsecret: a",
      "--encrypted-regex",
      "^secret$",
    ],
    ["a date", "a.yaml", "day: 2024-01-02\nat: 2024-01-02T03:04:05Z\n"],
    ["anchors", "a.yaml", "a: &a {b: c}\nd: *a\n"],
    ["JSON", "a.json", '{"b": {"10": 1, "2": [true, null, "x"]}, "a": 1.25}'],
  ])("%s", async (_, name, text, ...flags) => {
    const bytes = await encrypted(name, text, ...flags);
    expect(loadAll(String((await ours(name, bytes)).bytes))).toEqual(loadAll(String(await theirs(name, bytes))));
  });

  it.each([
    ["a.env", "USER=me\nPASSWORD=a=b c\\nd\nEMPTY=\n"],
    ["key.pem", "-----BEGIN KEY-----\nabc\n"],
    ["a.bin", randomBytes(200)],
  ])("%s, byte for byte", async (name, content) => {
    const bytes = await encrypted(name, content);
    expect((await ours(name, bytes)).bytes).toEqual(await theirs(name, bytes));
  });

  it("any values", async () => {
    const leaf = fc.oneof(
      fc.string({ unit: "grapheme" }),
      fc.integer(),
      fc.boolean(),
      fc.constantFrom("on", "1e3", "~", "0x1"),
    );
    const name = fc.stringMatching(/^[a-z0-9:.-]{1,6}$/);
    const values = fc.dictionary(name, fc.oneof(leaf, fc.array(leaf), fc.dictionary(name, leaf)), { minKeys: 1 });
    const property = fc.asyncProperty(values, async (plain) => {
      const bytes = await encrypted("a.yaml", JSON.stringify({ plain, secret: "a" }));
      expect(loadAll(String((await ours("a.yaml", bytes)).bytes))).toEqual([{ plain: { ...plain }, secret: "a" }]);
    });
    await fc.assert(property, { seed: 31, numRuns: 20 });
  });

  it.each<[string, (text: string) => Buffer]>([
    ["CRLF", (text) => Buffer.from(text.replaceAll("\n", "\r\n"))],
    ["a BOM", (text) => Buffer.from(`\ufeff${text}`)],
    ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
    ["an empty document first", (text) => Buffer.from(`---\n# note\n---\n${text}`)],
  ])("saved with %s", async (_, save) => {
    const bytes = await encrypted("a.yaml", SECRET);
    expect(await ours("a.yaml", save(String(bytes)))).toEqual(await ours("a.yaml", bytes));
  });
});

it("gives the same bytes for a file that is encrypted again, and says which values were encrypted", async () => {
  const open = async () => ours("a.yaml", await encrypted("a.yaml", SECRET, "--encrypted-regex", "^(password|key)$"));
  const first = await open();
  expect(await open()).toEqual(first);
  expect(first.secretPaths).toEqual([["/stringData/password", "/stringData/key"]]);
});

describe("what sops refuses is refused, with the file's name and no value", () => {
  it.each<[string, (text: string) => string]>([
    ["a plain value that was edited", (text) => text.replace("name: db", "name: other")],
    ["a value that was removed", (text) => text.replace(/ +password: .*\n/, "")],
    ["a value that was moved to another key", (text) => text.replace("password:", "token:")],
    ["a value that was replaced by plain text", (text) => text.replace(/password: .*/, "password: hunter3")],
    ["another time", (text) => text.replace(/lastmodified: "\d/, 'lastmodified: "1')],
    ["a MAC that was removed", (text) => text.replace(/ +mac: .*\n/, "")],
  ])("%s", async (_, edit) => {
    const bytes = Buffer.from(edit(String(await encrypted("a.yaml", SECRET, "--encrypted-regex", "^stringData$"))));
    await expect(theirs("a.yaml", bytes)).rejects.toThrow();
    const { message } = await ours("a.yaml", bytes).catch((error) => error);
    expect(message).toMatch(/^a\.yaml: .*SOPS/);
    expect(message).not.toMatch(/hunter|ENC\[/);
  });

  it("a wrong key, a key under another name, and a key that is none", async () => {
    const bytes = await encrypted("a.yaml", SECRET);
    const missing = `a.yaml: this is encrypted with SOPS, and Secret/age has no .agekey for ${key.recipient}.`;
    await expect(ours("a.yaml", bytes, { "a.agekey": (await newAgeKey()).identity })).rejects.toThrow(missing);
    await expect(ours("a.yaml", bytes, { "keys.txt": key.identity })).rejects.toThrow(missing);
    await expect(ours("a.yaml", bytes, { "a.agekey": "AGE-SECRET-KEY-1" })).rejects.toThrow("is not an age identity");
  });
});
