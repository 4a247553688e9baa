import type { HubName } from "../shared/api/names.ts";
import { type SecretKeys, viewRequest } from "../shared/api/view.ts";
import { type Backend, forPreview } from "../shared/content/backend.ts";
import { handleView } from "../shared/workflows/view/handler.ts";
import { handlerForPeople } from "./runtime.ts";

/** The role may not write, so a render that the bucket lacks is made and not kept. */
let backend: Backend | undefined;

export const handler = handlerForPeople(viewRequest, (ports, request) => {
  backend ??= forPreview(ports);
  const readSecretKeys = async (bundle: HubName): Promise<SecretKeys> =>
    (await import("../shared/aws/secret-keys.ts")).invokeKeys(ports.messengers.deploymentName, bundle);
  return handleView({ ...ports, ...backend }, request, readSecretKeys);
});
