import { join } from "node:path";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { startClusters } from "../../infra/local/clusters.ts";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";
import { eventually } from "../support/eventually.ts";
import { serveGit } from "../support/hosts.ts";
import { runPage } from "../support/manual-page.ts";
import { configMap } from "../support/stage.ts";

const dir = temporaryFolder();
afterAll(() => removeFolder(dir));

it("runs the tutorial's commands", { timeout: 400_000 }, async () => {
  await runPage("tutorial.md", { "/tmp/fleet": join(dir, "tutorial"), "/tmp/ops": join(dir, "ops") });
});

it("runs the commands for one's own repository and cluster, and then delivers each commit", {
  timeout: 300_000,
}, async () => {
  const [clusters, git] = [await startClusters(["own"]), await serveGit()];
  onTestFinished(() => Promise.all([clusters.stop(), git.close()]));
  const [cluster, repository] = [clusters.get("own"), git.repository("own")];
  const commit = (v: string) => repository.commit({ "apps/note/a.yaml": configMap("note", { v }) });
  const delivered = () => cluster.kubectl(["get", "configmap", "note", "-o", "jsonpath={.data.v}"]);
  commit("1");

  const paths = { "~/ops": repository.folder, "~/test.kubeconfig": cluster.kubeconfigPath };
  await runPage("try-your-own.md", { ...paths, "/tmp/fleet": join(dir, "own") });
  expect(await delivered()).toBe("1");
  commit("2");
  await eventually(async () => expect(await delivered()).toBe("2"));
});
