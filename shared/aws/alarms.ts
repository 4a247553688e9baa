import { type AlarmType, CloudWatchClient, paginateDescribeAlarms } from "@aws-sdk/client-cloudwatch";
import { clientConfig } from "./client-config.ts";

const REQUEST_TIMEOUT_MS = 3000;

const client = new CloudWatchClient(clientConfig(REQUEST_TIMEOUT_MS));

export async function describeAlarms(names: string[]): Promise<Map<string, string>> {
  const states = new Map<string, string>();
  const types: AlarmType[] = ["MetricAlarm", "CompositeAlarm", "LogAlarm"];
  for await (const page of paginateDescribeAlarms(
    { client, pageSize: 100 },
    { AlarmNames: names, AlarmTypes: types },
  )) {
    const { MetricAlarms = [], CompositeAlarms = [], LogAlarms = [] } = page;
    for (const { AlarmName, StateValue } of [...MetricAlarms, ...CompositeAlarms, ...LogAlarms]) {
      if (AlarmName && StateValue) states.set(AlarmName, StateValue);
    }
  }
  return states;
}
