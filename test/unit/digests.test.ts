import { describe, expect, it } from "vitest";
import { withoutDigestsInMessages } from "../../shared/render/digests.ts";
import { maskedForViewer } from "../../shared/render/mask.ts";
import { configMap, renderOf, yamlOf } from "../support/bundle-content.ts";

it.each([
  ["Secret/shop/db-7g8h9k2m4t was edited", "Secret/shop/db-*** was edited"],
  [
    'Job.batch/shop/migrate-0a1b2c3d-up: "migrate-0a1b2c3d-up" is invalid',
    'Job.batch/shop/migrate-***-up: "migrate-***-up" is invalid',
  ],
  ["ClusterRole.rbac.authorization.k8s.io/reader-0a1b2c3d", "ClusterRole.rbac.authorization.k8s.io/reader-***"],
  [`bundles/shop/web/revisions/3-v1-${"a".repeat(64)} is missing`, "bundles/shop/web/revisions/3-v1-*** is missing"],
  ['secret "db-7g8h9k2m4t" not found', 'secret "db-***" not found'],
])("masks the digest in %s", (message, expected) => {
  expect(withoutDigestsInMessages({ failures: [{ message }] })).toEqual({ failures: [{ message: expected }] });
});

it.each([
  "Deployment.apps/shop/web-frontend cannot pull example.test/Shop/web/api:main-0a1b2c3d",
  "Secret/db-20310506 does not exist",
  "spoke eu-0a1b2c3d is unreachable",
])("leaves %s alone", (message) => {
  expect(withoutDigestsInMessages(message)).toBe(message);
});

describe("a viewer's objects", () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { password: "hunter2" } };
  const shown = (...objects: object[]) => maskedForViewer(renderOf(yamlOf(...objects)).objects);

  it.each([
    ["checksum-secret", "0a1b2c3d", "4e5f6a7b"],
    ["RESTART", "a".repeat(64), "b".repeat(64)],
  ])("are the same, hashes and all, whatever the checksum in %s beside a Secret", (key, first, second) => {
    expect(shown(secret, configMap({ [key]: first }))).toEqual(shown(secret, configMap({ [key]: second })));
    expect(shown(configMap({ [key]: first }))[0].manifest.data).toEqual({ [key]: first });
  });

  it("keep a commit and an image's digest", () => {
    const data = { commit: "c".repeat(40), image: `app@sha256:${"d".repeat(64)}` };
    expect(shown(secret, configMap(data))[1].manifest.data).toEqual(data);
  });
});
