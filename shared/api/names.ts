export const GROUP = "hashgate.dev";
export const API_VERSION = `${GROUP}/v1alpha1`;
export const DEFAULT_HUB_NAMESPACE = "hashgate";
export const FIELD_MANAGER = "hashgate";

// Set by hashgate on spokes.
export const OWNER_LABEL = `${GROUP}/owner`;
export const BUNDLE_ANNOTATION = `${GROUP}/bundle`;
export const HASH_ANNOTATION = `${GROUP}/hash`;
/** On a secret object, in place of its hash: a number that goes up each time that it is given another manifest. */
export const VERSION_ANNOTATION = `${GROUP}/version`;

/** On each object of a source that has a `phase`. */
export const SOURCE_PHASE_ANNOTATION = `${GROUP}/source-phase`;
/** On an ordinary object of a chart that also has it as a hook: that hook's weight, at which it is written. */
export const WITH_HOOKS_ANNOTATION = `${GROUP}/with-hooks`;
export const HOOK_RUN_ANNOTATION = `${GROUP}/hook-run`;
export const RESTART_TOKEN_ANNOTATION = `${GROUP}/restart-token`;

// Set by users, in a manifest.
export const PHASE_ANNOTATION = `${GROUP}/phase`;
export const HOOK_ANNOTATION = `${GROUP}/hook`;
export const RESTART_ON_CHANGE_ANNOTATION = `${GROUP}/restart-on-change`;
export const IF_SERVED_ANNOTATION = `${GROUP}/if-served`;

// Set by users, in a manifest or on a live object.
export const IGNORE_ANNOTATION = `${GROUP}/ignore`;
export const PRUNE_ANNOTATION = `${GROUP}/prune`;
export const ON_IMMUTABLE_CHANGE_ANNOTATION = `${GROUP}/on-immutable-change`;

// On a Bundle.
/** Marks a pushed Secret that is a Secret only to hide digests from viewers. Its objects are not treated as secret. */
export const PLAIN_CHUNK_LABEL = `${GROUP}/plain`;
export const SOURCE_REF_ANNOTATION = `${GROUP}/source-ref`;
/** The repository that has the commit of that annotation. */
export const COMMIT_AUTHOR_ANNOTATION = `${GROUP}/commit-author`;
export const COMMIT_SUBJECT_ANNOTATION = `${GROUP}/commit-subject`;
export const REPOSITORY_ANNOTATION = `${GROUP}/repository`;
export const FINALIZER = `${GROUP}/delete-from-spokes`;

// On what a BundleSet makes.
export const BUNDLE_SET_LABEL = `${GROUP}/bundle-set`;
/** The file or folder that defines it. */
export const FILE_ANNOTATION = `${GROUP}/file`;

// On what a SpokeSet makes.
export const SPOKE_SET_LABEL = `${GROUP}/spoke-set`;
/** Where the cluster was found: its ARN, or its object on the hub. */
export const FOUND_AT_ANNOTATION = `${GROUP}/found-at`;
/** Changes when a cluster is made again under its name. */
export const INSTANCE_ANNOTATION = `${GROUP}/instance`;
/** The keys of the labels and values that the set has put there. Any others are people's, and stay. */
export const MANAGED_KEYS_ANNOTATION = `${GROUP}/managed-keys`;
/** On a copy of credentials: the version of the original. */
export const COPIED_FROM_ANNOTATION = `${GROUP}/copied-from`;

// Of other projects.
export const ARGO_CLUSTER_SELECTOR = "argocd.argoproj.io/secret-type=cluster";
export const CLUSTER_API_GROUP = "cluster.x-k8s.io";
/** The newest first. */
export const CLUSTER_API_VERSIONS = ["v1beta2", "v1beta1"];
export const CLUSTER_API_SECRET_SELECTOR = `${CLUSTER_API_GROUP}/cluster-name`;

/** Names a Bundle or a Spoke on the hub. */
export interface HubName {
  namespace: string;
  name: string;
}
