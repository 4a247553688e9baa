import { asRemote, type RemoteSource, remoteFields, repositoryUrl } from "../api/sources.ts";
import type { Remote, Tools } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { RemoteState } from "../model/remotes.ts";
import { withoutDowngrade } from "../rollout/planning/withdrawn-versions.ts";
import { type HubInputs, objectVersion, textValues } from "./hub-inputs.ts";

/** A ref with its credentials. */
export type Question = Remote & { refId: string };

interface Reply extends Pick<RemoteState, "answer" | "answeredMs"> {
  askedMs: number;
}

/** A call resolves its refs in parallel, and the credentials of this many fit into one invocation's payload. */
const REFS_PER_CALL = 50;
const CONCURRENT_CALLS = 4;

export function questionFor(source: RemoteSource, secret: LiveObject | undefined): Question {
  const { path: _path, ...ref } = remoteFields(source);
  const refId = hashJson([Object.keys(source), ref, objectVersion(secret)]).slice(-24);
  return { source, refId, credentials: secret && textValues(secret, true) };
}

/** Ignores the credentials and the path, because changing them must not allow a downgrade. */
function acceptedFor({ source }: Question, stored: RemoteState[]): RemoteState["accepted"] {
  const idOf = (each: RemoteSource): string => hashJson([repositoryUrl(each), remoteFields(each).version ?? null]);
  return stored.find((known) => known.accepted && idOf(known.source) === idOf(source))?.accepted;
}

/** Undefined while the spec is invalid or a Secret with credentials is missing. */
export function questionsFor(inputs: HubInputs | undefined): Question[] | undefined {
  if (!inputs || "stall" in inputs) return undefined;
  const questions = inputs.spec.sources.flatMap((source) => {
    const remote = asRemote(source);
    if (!remote) return [];
    const { secretName } = remoteFields(remote);
    const secret = secretName ? inputs.objects.get(`Secret/${secretName}`) : undefined;
    return [secretName && !secret ? undefined : questionFor(remote, secret)];
  });
  return questions.every((question) => question !== undefined) ? questions : undefined;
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

  /** Returns one promise for each question. It is rejected if the `fetch` function failed for that question. */
  ask(namespace: string, questions: Question[]): Promise<Reply>[] {
    const idOf = ({ refId }: Question): string => `${namespace} ${refId}`;
    const fresh = [...new Map(questions.map((each) => [idOf(each), each])).values()].filter(
      (question) => !this.#replies.has(idOf(question)),
    );
    const calls: Promise<unknown>[] = [];
    for (const batch of Map.groupBy(fresh, (_, index) => Math.floor(index / REFS_PER_CALL)).values()) {
      const together = Promise.allSettled([calls.at(-CONCURRENT_CALLS)]).then(() => this.#call(namespace, batch));
      calls.push(together);
      // One repository can crash the function, as with an index too large for memory. Then retry each one separately.
      const groups = [...Map.groupBy(batch, ({ source }) => remoteFields(source).url).values()];
      for (const group of groups) {
        const replies = groups.length > 1 ? together.catch(() => this.#call(namespace, group)) : together;
        for (const question of group) {
          const reply = replies.then((all) => all.get(question) as Reply);
          this.#replies.set(idOf(question), reply);
        }
      }
    }
    return questions.map((question) => this.#replies.get(idOf(question)) as Promise<Reply>);
  }

  async #call(namespace: string, questions: Question[]): Promise<Map<Question, Reply>> {
    const askedMs = this.#now();
    const remotes = questions.map(({ source, credentials }) => ({ source, credentials }));
    const answers = await this.#tools.resolve(namespace, remotes);
    const replyAt = (index: number): Reply => {
      const found = answers[index] ?? { error: "the fetch function gave no answer" };
      return { askedMs, answeredMs: this.#now(), answer: found };
    };
    return new Map(questions.map((question, index) => [question, replyAt(index)]));
  }

  /** Resolves each ref. A reply older than the stored answer is dropped, so a slow poll cannot revert a source. */
  async resolve(
    namespace: string,
    questions: Question[],
    stored: RemoteState[],
    asksAgain: (known: RemoteState) => boolean,
  ): Promise<RemoteState[]> {
    const knownFor = ({ refId }: Question): RemoteState | undefined => stored.find((each) => each.refId === refId);
    const open = questions.filter((question) => {
      const known = knownFor(question);
      return !known || asksAgain(known);
    });
    const replies = await Promise.all(this.ask(namespace, open));
    return questions.map((question) => {
      const { source, refId } = question;
      const known = knownFor(question);
      const given = replies[open.indexOf(question)];
      const accepted = acceptedFor(question, stored);
      const reply = given && { ...given, answer: withoutDowngrade(source, given.answer, accepted) };
      const isNews =
        reply && (!known || (reply.askedMs >= known.answeredMs && hashJson(reply.answer) !== hashJson(known.answer)));
      const { answer, answeredMs } = (isNews ? reply : known) as Reply | RemoteState;
      return { source, refId, answer, answeredMs, accepted };
    });
  }
}
