import { gzipSync } from "node:zlib";
import { errorMessage } from "../../api/error-message.ts";
import type { ViewRequest, ViewResult } from "../../api/view.ts";
import { stringifyJson } from "../../json/json.ts";
import { withoutDigestsInMessages } from "../../render/digests.ts";
import { NoAnswer } from "../../report/answers.ts";
import { readMaskedFleet, type SecretKeysReader } from "../../report/masked-fleet.ts";
import { ask, FLEET_WIDE } from "../../report/questions.ts";
import { notServedMessage, type Ports } from "../ports.ts";

/** Lambda's limit on a response, less room for the envelope. */
const MAX_ANSWER_BYTES = 6_000_000;

/** The `view` function, which is all that the viewer policies allow. It only reads. */
export async function handleView(
  ports: Ports,
  { namespace, question, ...subject }: ViewRequest,
  readSecretKeys: SecretKeysReader,
): Promise<ViewResult> {
  if (!ports.namespaces.includes(namespace)) return { refusal: notServedMessage(ports, namespace) };
  if (!subject.name && !FLEET_WIDE.includes(question)) return { refusal: "name a Bundle" };
  const scope = { ...ports, namespace, isViewer: true };
  try {
    const found = await (question === "maskedFleet"
      ? readMaskedFleet(scope, readSecretKeys, subject)
      : ask(scope, question, subject).then(withoutDigestsInMessages));
    const gzip = gzipSync(stringifyJson(found)).toString("base64");
    if (gzip.length <= MAX_ANSWER_BYTES) return { gzip };
    return { refusal: "The answer is over Lambda's 6 MB, even compressed. It needs the namespace's read-only policy." };
  } catch (error) {
    const message = withoutDigestsInMessages(errorMessage(error));
    if (error instanceof NoAnswer) return { refusal: message };
    // Lambda hands the caller a thrown error with its stack, so that one goes only to the log.
    ports.log("warn", "a viewer's question could not be answered", { question, error: errorMessage(error) });
    throw new Error(message);
  }
}
