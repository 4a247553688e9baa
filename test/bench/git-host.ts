import { serveGit } from "../support/hosts.ts";

// A Git host with one repository, in a process of its own. Starting Git from a process that holds a whole fleet takes
// a tenth of a second, which would be counted against that fleet.

const git = await serveGit();
const { url, folder, commit } = git.repository("ops.git");
process.on("message", ({ files }) => {
  if (files) commit(files);
  process.send({ sentBytes: git.traffic.sentBytes });
});
process.on("disconnect", () => process.exit());
process.send({ url, folder });
