import { AwsError, localArn, NotModelled } from "./account.ts";
import { jsonOperation, type Service } from "./gateway.ts";

interface AlarmRequest {
  AlarmName: string;
  AlarmNames?: string[];
  AlarmTypes?: string[];
  StateValue: string;
}

const STATES = ["OK", "ALARM", "INSUFFICIENT_DATA"];
const MAX_NAMES = 100;
const DESCRIBE_FIELDS = ["AlarmNames", "AlarmTypes", "MaxRecords"];

/** Alarms without metrics: each stays in the state that SetAlarmState last gave it. */
export class CloudWatch {
  /** While set, DescribeAlarms fails with it. */
  failure: AwsError | undefined;
  readonly #alarms = new Map<string, { type: string; state: string }>();

  readonly service: Service = ({ body, target, incoming }) => {
    if (!incoming.headers["x-amz-target"]) throw new NotModelled("CloudWatch's query protocol. Use a newer client");
    const request = JSON.parse(body.toString()) as AlarmRequest;
    const answers: Record<string, () => unknown> = {
      PutMetricAlarm: () => this.#put(request, "MetricAlarm"),
      PutCompositeAlarm: () => this.#put(request, "CompositeAlarm"),
      PutLogAlarm: () => this.#put(request, "LogAlarm"),
      SetAlarmState: () => this.#set(request),
      DeleteAlarms: () => this.#delete(request),
      DescribeAlarms: () => this.#describe(request),
    };
    const answer = answers[target];
    if (!answer) throw new NotModelled(`cloudwatch:${target}`);
    const resource = request.AlarmName ? localArn("cloudwatch", `alarm:${request.AlarmName}`) : "*";
    return jsonOperation(`cloudwatch:${target}`, resource, () => answer() ?? {});
  };

  #put({ AlarmName }: AlarmRequest, type: string): void {
    this.#alarms.set(AlarmName, { type, state: this.#alarms.get(AlarmName)?.state ?? "INSUFFICIENT_DATA" });
  }

  #set({ AlarmName, StateValue }: AlarmRequest): void {
    const alarm = this.#alarms.get(AlarmName);
    if (!alarm) throw new AwsError("ResourceNotFound", `The alarm ${AlarmName} does not exist.`, 404);
    if (!STATES.includes(StateValue))
      throw new AwsError("ValidationError", `StateValue is one of ${STATES.join(", ")}.`);
    alarm.state = StateValue;
  }

  #delete({ AlarmNames = [] }: AlarmRequest): void {
    for (const name of AlarmNames) this.#alarms.delete(name);
  }

  #describe(request: AlarmRequest): unknown {
    const { AlarmNames, AlarmTypes = ["MetricAlarm"] } = request;
    const unknown = Object.keys(request).find((field) => !DESCRIBE_FIELDS.includes(field));
    if (unknown) throw new NotModelled(`${unknown} in cloudwatch:DescribeAlarms`);
    if (this.failure) throw this.failure;
    if ((AlarmNames?.length ?? 0) > MAX_NAMES)
      throw new AwsError("ValidationError", `More than ${MAX_NAMES} AlarmNames.`);
    const ofType = (wanted: string): object[] =>
      [...this.#alarms]
        .filter(
          ([name, { type }]) => type === wanted && AlarmTypes.includes(type) && (AlarmNames?.includes(name) ?? true),
        )
        .map(([AlarmName, { state }]) => ({ AlarmName, StateValue: state }));
    return {
      MetricAlarms: ofType("MetricAlarm"),
      CompositeAlarms: ofType("CompositeAlarm"),
      LogAlarms: ofType("LogAlarm"),
    };
  }
}
