import type { HubName } from "../../api/names.ts";
import { type Labels, labelSelector, selects } from "../../api/selector.ts";
import { isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { valueAt } from "../../json/pointer.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import type { Found } from "../../kubernetes/find.ts";
import { ApiStatusError } from "../../kubernetes/resources.ts";
import { apiGroup, groupKind, type ObjectRef, objectId } from "../../manifest/identity.ts";
import { ownerSelector } from "../../model/marks.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { CRD, isNamespaceOrCrd } from "../attempt/order.ts";
import { isWorkload } from "../attempt/references.ts";
import { isCustomResource } from "../objects/data.ts";
import { containsAny } from "../objects/in-use.ts";
import { boundAccountIds, isBinding, isRbac, isRoleOf, letsRunningPodsFinalize } from "./rbac.ts";

/** A leftover that cannot be deleted yet, or that stays because such a leftover could need it. */
interface Staying {
  address: ObjectRef;
  /** It may be waiting for a controller, and nothing on the object says which one. */
  isStuck: boolean;
  /** Undefined if it could not be read. It may then refer to anything. */
  content: { object: JsonObject; words: Set<string> } | undefined;
}

const isLongRunning = (ref: ObjectRef): boolean => isWorkload(ref) && apiGroup(ref.apiVersion) !== "batch";

function stringsIn(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(stringsIn);
  if (isJsonObject(value)) return Object.values(value).flatMap(stringsIn);
  return typeof value === "string" ? [value] : [];
}

/** Every string in the object that could be a name, whole or in part, as in `--config=shop/db` or `db.shop.svc`. */
function wordsIn({ metadata, apiVersion: _apiVersion, kind: _kind, ...rest }: JsonObject): Set<string> {
  const annotations = valueAt(metadata, ["annotations"]);
  const theirs = Object.entries(isJsonObject(annotations) ? annotations : {}).filter(
    ([key]) => !key.startsWith("hashgate.dev/"),
  );
  const texts = stringsIn([rest, Object.fromEntries(theirs)]);
  return new Set(texts.flatMap((text) => [text, ...text.split(/[^\w.-]+/), ...text.split(/[^\w-]+/)]));
}

function mentions({ address, content }: Staying, { name, namespace }: ObjectRef): boolean {
  if (!content) return true;
  const isInReach = !namespace || namespace === address.namespace || content.words.has(namespace);
  return isInReach && content.words.has(name);
}

function podLabels({ address, content }: Staying): Labels {
  const path = address.kind === "Pod" ? ["metadata", "labels"] : ["spec", "template", "metadata", "labels"];
  return (valueAt(content?.object, path) ?? {}) as Labels;
}

/** The pods that a Service or a NetworkPolicy is for. */
function podSelector(ref: ObjectRef, object: JsonObject): Json | undefined {
  if (ref.kind === "NetworkPolicy") return valueAt(object, ["spec", "podSelector"]);
  const matchLabels = valueAt(object, ["spec", "selector"]);
  return matchLabels && { matchLabels };
}

/** Finds the leftovers that must stay because another cannot be deleted yet. All other deletions go ahead. */
export class NeededLeftovers {
  readonly #cluster: Cluster;
  readonly #bundle: HubName;
  readonly #leftovers: Address[];
  readonly #lists = new Map<string, Promise<Found | undefined>>();
  /** By binding, and by the kind and namespace of the stuck object. */
  readonly #finalizingRights = new Map<string, Promise<boolean>>();

  /** `leftovers` are all the leftovers that could be read. */
  constructor({ cluster, bundle }: Attempt, leftovers: Address[]) {
    this.#cluster = cluster;
    this.#bundle = bundle;
    this.#leftovers = leftovers;
  }

  /**
   * The candidates that the blockers could need, directly or through another candidate. A `Stuck` blocker waits for a
   * finalizer or could not be deleted. One that is `InUse` only waits for pods to end.
   */
  async find<T extends Address>(blockers: ObjectRef[], why: "Stuck" | "InUse", candidates: T[]): Promise<T[]> {
    const open = new Set(candidates.filter((candidate) => !isNamespaceOrCrd(candidate)));
    const queue = blockers.map((address) => ({ address, isStuck: why === "Stuck" }));
    // The loop also visits what it appends to the queue.
    for (const { address, isStuck } of queue) {
      if (open.size === 0) break;
      const object = await this.#read(address);
      const staying = { address, isStuck, content: object && { object, words: wordsIn(object) } };
      for (const candidate of open) {
        if (!(await this.#couldNeed(staying, candidate))) continue;
        open.delete(candidate);
        queue.push({ address: candidate, isStuck: false });
      }
    }
    const staying = queue.map(({ address }) => address);
    const isNeeded = async (candidate: T): Promise<boolean> =>
      isNamespaceOrCrd(candidate) ? this.#needsNamespaceOrCrd(staying, candidate) : !open.has(candidate);
    const verdicts = await Promise.all(candidates.map(isNeeded));
    return candidates.filter((_, index) => verdicts[index]);
  }

  async #needsNamespaceOrCrd(staying: ObjectRef[], parent: Address): Promise<boolean> {
    // An operator does not start without the kinds that it watches.
    const mayBeOperator = (ref: ObjectRef): boolean => isLongRunning(ref) || groupKind(ref) === "ServiceAccount";
    if (groupKind(parent) === CRD && staying.some(mayBeOperator)) return true;
    return containsAny(this.#cluster, parent, staying);
  }

  async #couldNeed(staying: Staying, candidate: Address): Promise<boolean> {
    const { address, isStuck } = staying;
    if (isRbac(candidate)) return this.#needsRights(staying, candidate);
    const servesIt = candidate.kind === "APIService" && candidate.name.endsWith(`.${apiGroup(address.apiVersion)}`);
    if (isStuck && (isLongRunning(candidate) || isCustomResource(candidate) || servesIt)) return true;
    return mentions(staying, candidate) || this.#selectsPodsOf(staying, candidate);
  }

  async #selectsPodsOf(staying: Staying, candidate: Address): Promise<boolean> {
    const hasSelector = ["Service", "NetworkPolicy.networking.k8s.io"].includes(groupKind(candidate));
    if (!hasSelector || !isWorkload(staying.address) || candidate.namespace !== staying.address.namespace) return false;
    const object = await this.#read(candidate);
    if (!object) return true;
    const selector = labelSelector.safeParse(podSelector(candidate, object)).data;
    return selector !== undefined && selects(selector, podLabels(staying));
  }

  /** A revoked permission must not linger, so a mention of its name is not enough to keep an RBAC object. */
  async #needsRights({ address, isStuck, content }: Staying, candidate: Address): Promise<boolean> {
    if (!isBinding(candidate)) {
      if (!isRbac(address)) return false;
      return !content || isRoleOf(address, content.object, candidate, await this.#read(candidate));
    }
    const isAccount = groupKind(address) === "ServiceAccount";
    if (!isWorkload(address) && !isAccount && !isStuck) return false;
    const binding = await this.#read(candidate);
    if (!binding) return true;
    const bound = boundAccountIds(binding);
    if (isAccount && bound.includes(objectId(address))) return true;
    if (isWorkload(address)) {
      const prefix = `ServiceAccount/${address.namespace}/`;
      const podSpec = valueAt(content?.object, address.kind === "Pod" ? ["spec"] : ["spec", "template", "spec"]);
      const account = `${prefix}${valueAt(podSpec, ["serviceAccountName"]) ?? "default"}`;
      if (bound.some((id) => (content ? id === account : id.startsWith(prefix)))) return true;
    }
    if (!isStuck) return false;
    const key = `${objectId(candidate)} ${groupKind(address)} ${address.namespace}`;
    const mayFinalize = this.#finalizingRights.get(key) ?? letsRunningPodsFinalize(this.#cluster, binding, address);
    this.#finalizingRights.set(key, mayFinalize);
    return mayFinalize;
  }

  /** Lists each kind once. Returns `{}` for an object that is gone, and undefined for one that cannot be read. */
  async #read(address: ObjectRef): Promise<JsonObject | undefined> {
    const kind = `${address.apiVersion} ${address.kind}`;
    const list = this.#lists.get(kind) ?? this.#list(address);
    this.#lists.set(kind, list);
    const found = await list;
    return found && (found.get(objectId(address)) ?? {});
  }

  async #list({ apiVersion, kind }: ObjectRef): Promise<Found | undefined> {
    const ofKind = this.#leftovers.filter((other) => other.apiVersion === apiVersion && other.kind === kind);
    if (ofKind.length === 0) return undefined;
    try {
      return await this.#cluster.list(ofKind, { labelSelector: ownerSelector(this.#bundle) });
    } catch (error) {
      if (error instanceof ApiStatusError) return undefined;
      throw error;
    }
  }
}
