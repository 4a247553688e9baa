import type { Fields, Notes } from "./fields.ts";

const IN_KUSTOMIZATION = "Move it into the source's kustomization.";
const AS_TEAM = "Put the Bundle in a team's namespace, whose SpokeGrant names the account.";

/** By the end of a field's path. The first that matches counts. */
const NEAREST_WAYS: [path: RegExp, way: string][] = [
  [/\.(plugin|jsonnet)$/, "Render it in CI, and deliver the output with `hashgate push` or as an OCI artifact."],
  [/\.kustomize\.\w+$|\.(namePrefix|nameSuffix|components|commonMetadata)$/, IN_KUSTOMIZATION],
  [/\.(skipCrds|crds)$/, "Leave CRDs out with a patch that has delete: true."],
  [
    /\.(fileParameters|templatePatch|template)$/,
    "Write the result into the Bundle, with overrides where spokes differ.",
  ],
  [/\.directory\.include$|\.ignore$/, "Name the other files in exclude."],
  [/\.managedFieldsManagers$/, "Name the fields in ignoreFields. What controllers add is no drift anyway."],
  [/\.managedNamespaceMetadata$/, "Add the Namespace as an inline source."],
  [/\.serviceAccountName$/, AS_TEAM],
  [/\.force$/, "Annotate the objects with hashgate.dev/on-immutable-change: recreate."],
  [/\.healthCheckExprs$/, "Write them as health.checks."],
  [/\.verify$/, "Signatures are not checked. Pin a commit or a digest."],
  [/\.test$/, "Test hooks are not run. Make the test an after-hook."],
  [/\.disableHooks$/, "Leave the hooks out with a patch that has delete: true."],
  [/\.(selector|labelSelector|annotationSelector)$/, "Select by a Spoke's labels, or by an object's kind and name."],
];

export function noteUnread(fields: Fields, notes: Notes): void {
  for (const path of fields.unread()) {
    const [, way = "Check whether the Bundle needs it."] = NEAREST_WAYS.find(([pattern]) => pattern.test(path)) ?? [];
    notes.gaps.add(`${path} has no equal here. ${way}`);
  }
}
