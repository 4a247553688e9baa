import { PLANTED } from "./intent.ts";
import { onHub } from "./operator.ts";
import type { World } from "./world.ts";

// The release schedule's hook Secret. It holds the release's number and a followed password, so it has to follow
// rollbacks and rotations, which run no hooks.

export const HOOK_SECRET = { kind: "Secret", namespace: "default", name: "database" };
export const FOLLOWED_PASSWORD = { valuesFrom: [{ secret: { name: "database" }, follow: true }] };

export const hookSecret = (release: number) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: HOOK_SECRET.name, annotations: { "helm.sh/hook": "pre-install,pre-upgrade" } },
  stringData: { release: `${release}`, password: "${hashgate:values.password}" },
});

export function rotatePassword(world: World, password: number): void {
  world.trace(`OPERATOR rotates to password ${password}`);
  world.hub.put(onHub("Secret", "database"), { data: { password: btoa(`${PLANTED}:${password}`) } });
}

export function heldInHookSecret(world: World, spoke: string): { release: number; password: number } | undefined {
  const data = world.cluster(spoke).get(HOOK_SECRET)?.data;
  return data && { release: Number(atob(data.release)), password: Number(atob(data.password).split(":")[1]) };
}
