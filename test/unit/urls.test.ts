import { expect, it } from "vitest";
import { isUrlAllowed, isUrlPrefix, LOOPBACK_URLS, urlRefusal } from "../../shared/api/urls.ts";

it.each([
  ["https://git.example.test/acme", "https://git.example.test/acme/shop.git/info/refs?service=x", true],
  ["https://git.example.test/acme/", "https://GIT.example.test:443/acme", true],
  ["https://git.example.test/acme", "https://git.example.test/acme-other/shop.git", false],
  ["https://git.example.test/acme", "https://git.example.test/acme/../other", false],
  ["https://git.example.test/acme", "https://git.example.test/acme/%2e%2e/other", false],
  ["https://git.example.test/acme", "https://git.example.test/acme/..%2fother", false],
  ["https://git.example.test", "https://git.example.test.other.test/", false],
  ["https://git.example.test", "https://git.example.test@other.test/", false],
  ["https://git.example.test", "https://me:pw@git.example.test/", false],
  ["https://git.example.test", "https://git.example.test:8443/", false],
  ["https://git.example.test", "http://git.example.test/", false],
  ["https://*.example.test", "https://a.b.example.test/x", true],
  ["https://*.example.test", "https://badexample.test/x", false],
  ["https://*", "https://anything.test/x", true],
  ["oci://registry.example.test/team", "https://registry.example.test/v2/team/app/tags/list", true],
  ["oci://registry.example.test/team", "https://registry.example.test/v2/other/tags/list", false],
  ["oci://docker.io/team", "https://registry-1.docker.io/v2/team/app/tags/list", true],
  [LOOPBACK_URLS[0], "http://127.0.0.1:4000/x", true],
  [LOOPBACK_URLS[0], "http://127.0.0.1.example.test/x", false],
  [LOOPBACK_URLS[0], "not an address", false],
])("under %s, %s is allowed: %s", (prefix, address, isAllowed) => {
  expect(isUrlAllowed(address, [prefix])).toBe(isAllowed);
});

it.each(["example.test", "git://example.test", "https://a*.test", "https://example.test/*"])(
  "does not take %s for a prefix",
  (prefix) => expect(isUrlPrefix(prefix)).toBe(false),
);

it("names the host of a refused address, and not its path", () => {
  expect(urlRefusal("https://chat.example.test/hooks/s3cret", "shop", [])).toMatch(
    /^this address on https:\/\/chat.example.test is not among the urls of namespace shop\./,
  );
});
