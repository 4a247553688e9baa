import { FIELD_MANAGER } from "../../shared/api/names.ts";
import { getField, type Json } from "../../shared/json/json.ts";
import { listOnHub, readFromHub } from "../../shared/kubernetes/hub.ts";
import { SPOKE_ADD_MANAGER } from "../hub/agent-keys.ts";
import { ask, type HubOptions, type HubSession, withHub } from "../hub/requests.ts";
import { print, tell } from "../output/terminal.ts";

const secretNameIn = (spec: Json | undefined): Json | undefined =>
  getField(getField(spec, "kubeconfig") ?? getField(spec, "agent"), "secretName");

/** Only a Secret that `spoke add` made, that nobody else has written to, and that no other Spoke uses. */
async function removeSecret(hub: HubSession, name: string, ourManagers: string[]): Promise<void> {
  const { api, namespace } = hub;
  const { status, body } = await ask(hub, { method: "GET", resource: "secrets", name }, [403, 404]);
  if (status === 404) return;
  if (status === 403) return print(`secret/${name} stays: you may not read it`);
  const metadata = getField(body, "metadata");
  const writers = getField(metadata, "managedFields");
  const isOurs =
    Array.isArray(writers) && writers.every((entry) => ourManagers.includes(String(getField(entry, "manager"))));
  if (!isOurs) return print(`secret/${name} stays: something other than \`spoke add\` wrote to it`);
  const user = (await listOnHub(api, "Spoke", namespace)).find(({ spec }) => secretNameIn(spec) === name);
  if (user) return print(`secret/${name} stays: spoke/${user.metadata.name} uses it`);
  const preconditions = { resourceVersion: String(getField(metadata, "resourceVersion")) };
  await ask(hub, { method: "DELETE", resource: "secrets", name, body: { preconditions } }, [404]);
  print(`secret/${name} deleted`);
}

export function run(name: string, options: HubOptions): Promise<number> {
  return withHub(options, async (hub) => {
    const spoke = await readFromHub(hub.api, "Spoke", { namespace: hub.namespace, name });
    if (!spoke) throw new Error(`There is no Spoke ${name} in ${hub.namespace}. \`hashgate spoke list\` shows them.`);
    await ask(hub, { method: "DELETE", resource: "spokes", name }, [404]);
    print(`spoke/${name} deleted`);
    const secretName = secretNameIn(spoke.spec);
    // The planner replaces an agent's key.
    const ourManagers = getField(spoke.spec, "agent") ? [SPOKE_ADD_MANAGER, FIELD_MANAGER] : [SPOKE_ADD_MANAGER];
    if (typeof secretName === "string") await removeSecret(hub, secretName, ourManagers);
    tell("What was delivered stays on the cluster, which hashgate no longer contacts.");
    return 0;
  });
}
