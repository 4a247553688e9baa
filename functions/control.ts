import { STSClient } from "@aws-sdk/client-sts";
import { type ControlResult, controlRequest, provenRequest } from "../shared/api/requests.ts";
import { stsOrigin, verifiedCaller } from "../shared/aws/caller.ts";
import { handleControl } from "../shared/workflows/control/handler.ts";
import { checked, handlerForPeople } from "./runtime.ts";

export const handler = handlerForPeople(provenRequest, async (ports, input, context): Promise<ControlResult> => {
  const origin = await stsOrigin(new STSClient(), process.env.AWS_ENDPOINT_URL);
  const caller = await verifiedCaller(origin, context.invokedFunctionArn, input);
  if ("refusal" in caller) return { outcome: "Refused", message: caller.refusal };
  return handleControl(ports, checked(controlRequest, { ...input, by: caller.name }, "input"));
});
