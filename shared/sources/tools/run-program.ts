import { spawn } from "node:child_process";
import { SECOND_MS } from "../../api/units.ts";
import { ManifestError } from "../../manifest/error.ts";
import { MAX_SOURCE_BYTES, MIB } from "../../manifest/limits.ts";

export interface Limits {
  /** For all the runs of one request together. */
  timeMs: number;
  memoryMb: number;
}

export const LIMITS: Limits = { timeMs: 40 * SECOND_MS, memoryMb: 1024 };
const MAX_ERROR_LENGTH = 64 * 1024;

export interface Workplace {
  folder: string;
  limits: Limits;
  startMs: number;
}

/** Returns the program's stdout, or its stderr if it failed. @throws ManifestError if it exceeds a limit */
export async function runProgram(
  command: string[],
  { folder, limits, startMs }: Workplace,
): Promise<{ text: string } | { stderr: string }> {
  // Go's own memory limit is only advice. With no PATH, Kustomize finds no git.
  const child = spawn("/bin/sh", ["-c", `ulimit -d ${limits.memoryMb * 1024}; exec "$@"`, "sh", ...command], {
    cwd: folder,
    env: { HOME: `${folder}.home`, PATH: `${folder}.home`, GOMAXPROCS: "2" },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: Math.max(1, startMs + limits.timeMs - Date.now()),
    killSignal: "SIGKILL",
  });
  const pieces: Buffer[] = [];
  let size = 0;
  let stderr = "";
  child.stdout.on("data", (piece: Buffer) => {
    size += piece.length;
    if (size > MAX_SOURCE_BYTES) child.kill("SIGKILL");
    else pieces.push(piece);
  });
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(0, MAX_ERROR_LENGTH);
  });
  const code = await new Promise<number | null>((resolve, reject) => child.on("close", resolve).on("error", reject));
  const passed = (limit: string): ManifestError =>
    new ManifestError(`rendering passes the limit of ${limit}. Look for a loop or a value that multiplies it.`);
  if (size > MAX_SOURCE_BYTES) throw passed(`${MAX_SOURCE_BYTES / MIB} MiB of output`);
  if (code === 0) return { text: Buffer.concat(pieces).toString() };
  // A slow machine can cause this too. It is not a ManifestError, which would be stored as the source's result.
  if (child.killed) throw new Error(passed(`${limits.timeMs / SECOND_MS} seconds`).message);
  if (code === 126 || code === 127) throw new Error(`${command[0]} cannot be run. Install it.`);
  if (code !== 1 && /out of memory|cannot allocate memory|stack exceeds/.test(stderr))
    throw passed(`${limits.memoryMb} MiB of memory`);
  if (code === null) throw new Error(`${command[0]} was stopped by ${child.signalCode}`);
  return { stderr };
}
