import { RELAY_VARIABLE, relaySettings } from "../shared/api/agents.ts";
import { EVENT_DETAIL_TYPE, EVENT_SOURCE, type EventDetail } from "../shared/api/events.ts";
import { agentGateway } from "../shared/aws/agent-gateway.ts";
import { putEvents } from "../shared/aws/events.ts";
import { dynamoTable } from "../shared/aws/table.ts";
import { AGENT_CONNECTION_FORMAT } from "../shared/model/small-records.ts";
import { SPOKE_STATE_FORMAT } from "../shared/model/spoke.ts";
import { agentKey, spokeKey } from "../shared/store/keys.ts";
import { RowHandle } from "../shared/store/row-handle.ts";
import { handleRelay, type RelayPorts, relayRequest } from "../shared/workflows/relay/handler.ts";

let ports: RelayPorts | undefined;

function createPorts(): RelayPorts {
  const { tableName, busName, agentUrl } = relaySettings.parse(JSON.parse(process.env[RELAY_VARIABLE] ?? "null"));
  const table = dynamoTable(tableName);
  return {
    readSpoke: (name) => new RowHandle(table, spokeKey(name), SPOKE_STATE_FORMAT).read(),
    connection: (name) => new RowHandle(table, agentKey(name), AGENT_CONNECTION_FORMAT),
    announce(name) {
      const detail: EventDetail = { format: 1, changed: [{ kind: "Agent", ...name }] };
      return putEvents(busName, EVENT_SOURCE, [{ type: EVENT_DETAIL_TYPE, detail }]);
    },
    post: agentGateway(agentUrl).post,
    now: Date.now,
  };
}

export async function handler(event: unknown): Promise<unknown> {
  ports ??= createPorts();
  return handleRelay(ports, relayRequest.parse(event));
}
