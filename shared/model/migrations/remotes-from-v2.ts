import * as z from "zod";

const withRemotes = z.looseObject({
  reconciledMs: z.number(),
  remotes: z
    .array(
      z.looseObject({
        answer: z.looseObject({ pin: z.string().optional(), label: z.string().optional() }),
        download: z.looseObject({ key: z.string().optional() }).optional(),
      }),
    )
    .optional(),
});

/**
 * Version 2 recorded neither polls nor what was accepted. The sweep that polled a Bundle also reconciled it every hour,
 * and the last answer whose files were downloaded is the best that is known of its version.
 */
export function remotesFromV2(stored: unknown): object {
  const { remotes, reconciledMs } = withRemotes.parse(stored);
  if (!remotes) return {};
  return {
    polledMs: reconciledMs,
    remotes: remotes.map((remote) =>
      remote.answer.pin && remote.download?.key ? { ...remote, accepted: remote.answer } : remote,
    ),
  };
}
