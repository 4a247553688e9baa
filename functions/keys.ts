import { keysRequest } from "../shared/api/view.ts";
import { handleKeys } from "../shared/workflows/keys/handler.ts";
import { lambdaHandler } from "./runtime.ts";

export const handler = lambdaHandler(keysRequest, handleKeys);
