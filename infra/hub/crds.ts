import type * as z from "zod";
import { bundleSpec, bundleStatus } from "../../shared/api/bundle.ts";
import { deliveryWindowSpec } from "../../shared/api/delivery-window.ts";
import { API_VERSION, GROUP } from "../../shared/api/names.ts";
import { bundleSetSpec, bundleSetStatus, spokeSetSpec, spokeSetStatus } from "../../shared/api/sets.ts";
import { spokeSpec, spokeStatus } from "../../shared/api/spoke.ts";
import { spokeGrantSpec, spokeGrantStatus } from "../../shared/api/spoke-grant.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { structuralSchema } from "./structural-schema.ts";

interface Definition {
  kind: string;
  description: string;
  spec: z.ZodType;
  status?: z.ZodType;
  columns: JsonObject[];
}

const column = (name: string, type: string, jsonPath: string): JsonObject => ({ name, type, jsonPath });
const wide = (shown: JsonObject): JsonObject => ({ ...shown, priority: 1 });
const condition = (type: string, field: string): string => `.status.conditions[?(@.type=="${type}")].${field}`;
const AGE = column("Age", "date", ".metadata.creationTimestamp");

const BUNDLE: Definition = {
  kind: "Bundle",
  description: "A set of manifests that hashgate keeps on the Spokes it selects.",
  spec: bundleSpec,
  status: bundleStatus,
  columns: [
    column("Ready", "string", condition("Ready", "status")),
    column("Reason", "string", condition("Ready", "reason")),
    column("Revision", "integer", ".status.revision"),
    column("Spokes", "integer", ".status.spokes.total"),
    column("Current", "integer", ".status.spokes.ready"),
    column("Failed", "integer", ".status.spokes.failed"),
    AGE,
    wide(column("Unreachable", "integer", ".status.spokes.unreachable")),
    wide(column("Drifted", "integer", ".status.spokes.drifted")),
    wide(column("Wave", "string", ".status.wave")),
    wide(column("Message", "string", condition("Ready", "message"))),
  ],
};

const BUNDLE_SET: Definition = {
  kind: "BundleSet",
  description: "Keeps the Bundles and DeliveryWindows of its namespace as a Git repository defines them.",
  spec: bundleSetSpec,
  status: bundleSetStatus,
  columns: [
    column("Ready", "string", condition("Ready", "status")),
    column("Reason", "string", condition("Ready", "reason")),
    column("Bundles", "integer", ".status.bundles"),
    AGE,
    wide(column("Commit", "string", ".status.lastAppliedCommit")),
    wide(column("Message", "string", condition("Ready", "message"))),
  ],
};

const SPOKE: Definition = {
  kind: "Spoke",
  description: "A cluster that hashgate can deliver Bundles to.",
  spec: spokeSpec,
  status: spokeStatus,
  columns: [
    column("Reachable", "string", condition("Reachable", "status")),
    column("Reason", "string", condition("Reachable", "reason")),
    column("Paused", "boolean", ".spec.paused"),
    AGE,
    column("Paused-Until", "string", ".status.pause.until"),
    wide(column("Paused-By", "string", ".status.pause.by")),
    wide(column("Paused-For", "string", ".status.pause.reason")),
    wide(column("EKS", "string", ".spec.eks.name")),
    wide(column("Cluster-UID", "string", ".status.clusterUID")),
    wide(column("Message", "string", condition("Reachable", "message"))),
  ],
};

const SPOKE_SET: Definition = {
  kind: "SpokeSet",
  description: "Makes a Spoke of each cluster that it finds, and deletes it when the cluster has gone.",
  spec: spokeSetSpec,
  status: spokeSetStatus,
  columns: [
    column("Ready", "string", condition("Ready", "status")),
    column("Reason", "string", condition("Ready", "reason")),
    column("Spokes", "integer", ".status.spokes"),
    AGE,
    wide(column("Message", "string", condition("Ready", "message"))),
  ],
};

const DELIVERY_WINDOW: Definition = {
  kind: "DeliveryWindow",
  description: "The times at which hashgate may, or may not, write to some Spokes.",
  spec: deliveryWindowSpec,
  columns: [
    column("Type", "string", ".spec.type"),
    column("Schedule", "string", ".spec.schedule"),
    column("Duration", "string", ".spec.duration"),
    column("From", "string", ".spec.from"),
    column("Until", "string", ".spec.until"),
    AGE,
    wide(column("Time-Zone", "string", ".spec.timeZone")),
  ],
};

const SPOKE_GRANT: Definition = {
  kind: "SpokeGrant",
  description: "Lets the Bundles of another hub namespace use some of this one's Spokes, as a service account.",
  spec: spokeGrantSpec,
  status: spokeGrantStatus,
  columns: [
    column("For", "string", ".spec.bundleNamespace"),
    column("Ready", "string", condition("Ready", "status")),
    column("Reason", "string", condition("Ready", "reason")),
    AGE,
    wide(column("Message", "string", condition("Ready", "message"))),
  ],
};

function rootSchema({ kind, description, spec, status }: Definition): JsonObject {
  return {
    description,
    type: "object",
    required: ["spec"],
    properties: {
      spec: structuralSchema(spec, `${kind}.spec`),
      ...(status && { status: structuralSchema(status, `${kind}.status`) }),
    },
  };
}

function buildCrd(definition: Definition): JsonObject {
  const { kind, status, columns } = definition;
  const singular = kind.toLowerCase();
  const plural = `${singular}s`;
  const version = {
    name: API_VERSION.slice(`${GROUP}/`.length),
    served: true,
    storage: true,
    ...(status && { subresources: { status: {} } }),
    additionalPrinterColumns: columns,
    schema: { openAPIV3Schema: rootSchema(definition) },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: "Namespaced",
      names: { kind, listKind: `${kind}List`, singular, plural, categories: ["hashgate"] },
      versions: [version],
    },
  };
}

export function customResourceDefinitions(): JsonObject[] {
  return [BUNDLE, BUNDLE_SET, SPOKE, SPOKE_SET, DELIVERY_WINDOW, SPOKE_GRANT].map(buildCrd);
}
