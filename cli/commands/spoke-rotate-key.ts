import { setTimeout as sleep } from "node:timers/promises";
import { getField } from "../../shared/json/json.ts";
import { readFromHub } from "../../shared/kubernetes/hub.ts";
import { newAgentKey } from "../../shared/tunnel/keys.ts";
import { readAgentKeys, writeAgentKeys } from "../hub/agent-keys.ts";
import { type HubOptions, withHub } from "../hub/requests.ts";
import { print, tell } from "../output/terminal.ts";

const POLL_MS = 300;

/** It puts a next key on the hub, and the planner does the rest. One that is there already stays: the agent may have it. */
export function run(name: string, options: HubOptions & { timeout: number }): Promise<number> {
  return withHub(options, async (hub) => {
    const spoke = await readFromHub(hub.api, "Spoke", { namespace: hub.namespace, name });
    if (!spoke) throw new Error(`There is no Spoke ${name} in ${hub.namespace}. \`hashgate spoke list\` shows them.`);
    const secretName = getField(getField(spoke.spec, "agent"), "secretName");
    if (typeof secretName !== "string") throw new Error(`The Spoke ${name} has no agent.`);
    const stored = await readAgentKeys(hub, secretName);
    if (!stored)
      throw new Error(
        `The Secret ${secretName} does not exist. \`hashgate spoke add ${name} --agent\` enrols the agent anew.`,
      );
    const { nextKey = newAgentKey() } = stored.keys;
    if (!stored.keys.nextKey) await writeAgentKeys(hub, secretName, { ...stored.keys, nextKey }, stored.secret);

    for (const deadlineMs = Date.now() + options.timeout; Date.now() < deadlineMs; await sleep(POLL_MS)) {
      if ((await readAgentKeys(hub, secretName))?.keys.key !== nextKey) continue;
      print(`spoke/${name} has a new key, and the old one is revoked`);
      return 0;
    }
    tell(
      `The agent of ${name} has not taken its new key yet. It gets it when it next connects, and the old one works until then.`,
    );
    return 1;
  });
}
