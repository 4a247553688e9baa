// A process that runs one command of the command line after another. See warm-cli.ts.
import { Readable } from "node:stream";
import { pathToFileURL } from "node:url";

const main = pathToFileURL(process.argv[2]);
let count = 0;

process.on("disconnect", () => process.exit());
process.on("message", async ({ args, stdin }) => {
  const output = { stdout: "", stderr: "" };
  for (const name of Object.keys(output)) {
    process[name].removeAllListeners("error");
    process[name].write = (text) => {
      output[name] += text;
      return true;
    };
  }
  Object.defineProperty(process, "stdin", { value: Readable.from([Buffer.from(stdin)]), configurable: true });
  process.argv.splice(2, Number.POSITIVE_INFINITY, ...args);
  process.exitCode = 0;
  // Under a new address the entry point runs again, and what it imports does not.
  await import(`${main}?${count++}`);
  process.send({ ...output, code: process.exitCode });
});
