import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { folderOf } from "./hosts.ts";

export async function newAgeKey() {
  const identity = await generateIdentity();
  return { identity, recipient: await identityToRecipient(identity) };
}

/** Runs the real program on one file. Its name gives the format. Whatever it asks of AWS goes to the test's own endpoint. */
export async function sops(args: string[], name: string, content: string | Buffer, identity = ""): Promise<Buffer> {
  const folder = folderOf({ [name]: content });
  const aws = Object.entries(process.env).filter(([key]) => key.startsWith("AWS_"));
  const env = { ...Object.fromEntries(aws), PATH: process.env.PATH, HOME: folder, SOPS_AGE_KEY: identity };
  const options = { cwd: folder, env, encoding: "buffer" } as const;
  return (await promisify(execFile)("sops", [...args, join(folder, name)], options)).stdout;
}
