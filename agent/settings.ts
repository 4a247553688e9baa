/** The variables that the agent's manifest sets. */
export const AGENT_VARIABLES = [
  "HASHGATE_GATEWAY_URL",
  /** The Spoke's namespace and name on the hub. */
  "HASHGATE_NAMESPACE",
  "HASHGATE_SPOKE",
  "HASHGATE_API_URL",
  "HASHGATE_TOKEN_FILE",
  "HASHGATE_CA_FILE",
  /** The API path of the Secret that has its key. */
  "HASHGATE_SECRET_PATH",
] as const;

export type AgentSettings = Record<(typeof AGENT_VARIABLES)[number], string>;

export function readAgentSettings(environment: NodeJS.ProcessEnv): AgentSettings {
  const missing = AGENT_VARIABLES.filter((name) => !environment[name]);
  if (missing.length > 0) throw new Error(`These variables are not set: ${missing.join(", ")}.`);
  return environment as AgentSettings;
}
