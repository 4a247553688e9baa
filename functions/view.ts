import type { HubName } from "../shared/api/names.ts";
import type { SecretKeys } from "../shared/api/view.ts";
import { viewRequest } from "../shared/api/view.ts";
import type { Store } from "../shared/store/store.ts";
import { handleView } from "../shared/workflows/view/handler.ts";
import { handlerForPeople } from "./runtime.ts";

/** The role may not write, so a render that the bucket lacks is made and not kept. */
let store: Store | undefined;

export const handler = handlerForPeople(viewRequest, (ports, request) => {
  store ??= ports.store.forPreview();
  const readSecretKeys = async (bundle: HubName): Promise<SecretKeys> =>
    (await import("../shared/aws/secret-keys.ts")).invokeKeys(ports.messengers.deploymentName, bundle);
  return handleView({ ...ports, store }, request, readSecretKeys);
});
