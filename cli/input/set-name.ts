import type { SetKind } from "../../shared/api/sets.ts";

export interface SetName {
  kind: SetKind;
  name: string;
}

const KINDS: Record<string, SetKind> = { bundleset: "BundleSet", spokeset: "SpokeSet" };

/** Undefined for a Bundle's name. */
export function asSetName(text: string): SetName | undefined {
  const [prefix = "", name] = text.split("/");
  const kind = KINDS[prefix];
  return kind && name ? { kind, name } : undefined;
}
