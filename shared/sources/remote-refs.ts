import { type RemoteSource, remoteFields, repositoryUrl } from "../api/sources.ts";
import type { Remote, Tools } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { RemoteState } from "../model/remotes.ts";
import { withoutDowngrade } from "../rollout/planning/withdrawn-versions.ts";
import { downloadsOf } from "./downloads.ts";
import { type HubInputs, objectVersion, textValues } from "./hub-inputs.ts";

/** A ref with its credentials. */
export type RefLookup = Remote & { refId: string };

interface Reply extends Pick<RemoteState, "answer" | "answeredMs"> {
  askedMs: number;
}

/** A call resolves its refs in parallel, and the credentials of this many fit into one invocation's payload. */
const REFS_PER_CALL = 50;
const CONCURRENT_CALLS = 4;

export function refLookupFor(source: RemoteSource, secret: LiveObject | undefined): RefLookup {
  const { path: _path, exclude: _exclude, ...ref } = remoteFields(source);
  const refId = hashJson([Object.keys(source), ref, objectVersion(secret)]).slice(-24);
  return { source, refId, credentials: secret && textValues(secret, true) };
}

/** Ignores the credentials and the path, because changing them must not allow a downgrade. */
function acceptedFor({ source }: RefLookup, stored: RemoteState[]): RemoteState["accepted"] {
  const idOf = (each: RemoteSource): string => hashJson([repositoryUrl(each), remoteFields(each).version ?? null]);
  return stored.find((known) => known.accepted && idOf(known.source) === idOf(source))?.accepted;
}

/** Undefined while the spec is invalid or a Secret with credentials is missing. */
export function refLookupsFor(inputs: HubInputs | undefined): RefLookup[] | undefined {
  if (!inputs || "stall" in inputs) return undefined;
  const lookups = downloadsOf(inputs.spec).flatMap(({ remote }) => {
    const { secretName } = remoteFields(remote);
    const secret = secretName ? inputs.objects.get(`Secret/${secretName}`) : undefined;
    return [secretName && !secret ? undefined : refLookupFor(remote, secret)];
  });
  return lookups.every((lookup) => lookup !== undefined) ? lookups : undefined;
}

/** Resolves refs to commits or digests. One instance resolves each distinct ref once. */
export class RefPoll {
  readonly #tools: Tools;
  readonly #now: () => number;
  readonly #replies = new Map<string, Promise<Reply>>();

  constructor(tools: Tools, now: () => number) {
    this.#tools = tools;
    this.#now = now;
  }

  /** Returns one promise for each lookup. It is rejected if the `fetch` function failed for that lookup. */
  ask(namespace: string, lookups: RefLookup[]): Promise<Reply>[] {
    const idOf = ({ refId }: RefLookup): string => `${namespace} ${refId}`;
    const fresh = [...new Map(lookups.map((each) => [idOf(each), each])).values()].filter(
      (lookup) => !this.#replies.has(idOf(lookup)),
    );
    const calls: Promise<unknown>[] = [];
    for (const batch of Map.groupBy(fresh, (_, index) => Math.floor(index / REFS_PER_CALL)).values()) {
      const together = Promise.allSettled([calls.at(-CONCURRENT_CALLS)]).then(() => this.#call(namespace, batch));
      calls.push(together);
      // One repository can crash the function, as with an index too large for memory. Then retry each one separately.
      const groups = [...Map.groupBy(batch, ({ source }) => remoteFields(source).url).values()];
      for (const group of groups) {
        const replies = groups.length > 1 ? together.catch(() => this.#call(namespace, group)) : together;
        for (const lookup of group) {
          const reply = replies.then((all) => all.get(lookup) as Reply);
          this.#replies.set(idOf(lookup), reply);
        }
      }
    }
    return lookups.map((lookup) => this.#replies.get(idOf(lookup)) as Promise<Reply>);
  }

  async #call(namespace: string, lookups: RefLookup[]): Promise<Map<RefLookup, Reply>> {
    const askedMs = this.#now();
    const remotes = lookups.map(({ source, credentials }) => ({ source, credentials }));
    const answers = await this.#tools.resolve(namespace, remotes);
    const replyAt = (index: number): Reply => {
      const found = answers[index] ?? { error: "the fetch function gave no answer" };
      return { askedMs, answeredMs: this.#now(), answer: found };
    };
    return new Map(lookups.map((lookup, index) => [lookup, replyAt(index)]));
  }

  /** Resolves each ref. A reply older than the stored answer is dropped, so a slow poll cannot revert a source. */
  async resolve(
    namespace: string,
    lookups: RefLookup[],
    stored: RemoteState[],
    asksAgain: (known: RemoteState) => boolean,
  ): Promise<RemoteState[]> {
    const knownFor = ({ refId }: RefLookup): RemoteState | undefined => stored.find((each) => each.refId === refId);
    const open = lookups.filter((lookup) => {
      const known = knownFor(lookup);
      return !known || asksAgain(known);
    });
    const replies = await Promise.all(this.ask(namespace, open));
    return lookups.map((lookup) => {
      const { source, refId } = lookup;
      const known = knownFor(lookup);
      const given = replies[open.indexOf(lookup)];
      const accepted = acceptedFor(lookup, stored);
      const reply = given && { ...given, answer: withoutDowngrade(source, given.answer, accepted) };
      const isNews =
        reply && (!known || (reply.askedMs >= known.answeredMs && hashJson(reply.answer) !== hashJson(known.answer)));
      const { answer, answeredMs } = (isNews ? reply : known) as Reply | RemoteState;
      return { source, refId, answer, answeredMs, accepted };
    });
  }
}

/** Tells which readings have yet to see a commit or version which another of the same ref has, as in a monorepo. */
export function behindTheirRefs(readings: RemoteState[]): (reading: RemoteState) => boolean {
  const answered = readings.filter(({ answer }) => "pin" in answer).sort((a, b) => a.answeredMs - b.answeredMs);
  const latest = new Map(answered.map(({ refId, answer }) => [refId, hashJson(answer)]));
  return ({ refId, answer }) => latest.has(refId) && latest.get(refId) !== hashJson(answer);
}
