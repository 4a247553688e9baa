import type { Ports } from "../ports.ts";

/** Deletes the entries that are older than `historyRetention`. */
export async function tidyRecord({ store, now, historyRetentionMs }: Ports, namespace: string): Promise<void> {
  // Other rows are soon written again. This one may not be, and a crash may have left an entry in it alone.
  await store.holds(namespace).update((holds) => (holds?.newEntries ? holds : undefined));
  await store.record.expire(namespace, now() - historyRetentionMs);
}
