import { dump } from "js-yaml";
import type { JsonObject } from "../../shared/json/json.ts";

/** For `kubectl apply -f -`. */
export function printManifests(manifests: JsonObject[]): void {
  process.stdout.write(manifests.map((object) => `---\n${dump(object, { noRefs: true, lineWidth: -1 })}`).join(""));
}
