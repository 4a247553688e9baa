import type { RunOptions, StateMachine } from "aws-local-stepfunctions";
import { AwsError, localArn } from "./account.ts";
import type { Outcome } from "./sandbox.ts";

interface Lambda {
  invoke(arn: string, payload: string): Promise<Outcome>;
}

export interface Machine {
  name: string;
  arn: string;
  interpreter: StateMachine;
  /** From a Task state's name to its function's ARN. */
  tasks: Map<string, string>;
}

type Run = ReturnType<StateMachine["run"]>;
type Value = Awaited<Run["result"]>;
type TaskHandlers = NonNullable<RunOptions["overrides"]>["taskResourceLocalHandlers"];

export const MAX_PAYLOAD_BYTES = 256 * 1024;
const MAX_HISTORY_EVENTS = 25_000;

/** One execution. It enforces the AWS limits that the interpreter does not. */
export class Execution {
  readonly machineName: string;
  readonly name: string;
  readonly arn: string;
  readonly input: string;
  readonly startedAtMs = Date.now();
  status: "RUNNING" | "SUCCEEDED" | "FAILED" | "ABORTED" = "RUNNING";
  stoppedAtMs: number | undefined;
  output: string | undefined;
  error: string | undefined;
  cause: string | undefined;
  /** What went into and came out of each task, as the history would show it. */
  readonly payloads: string[] = [];
  /** As AWS counts them. It bills the transitions. */
  historyEvents = 2;
  transitions = 0;
  isWaiting = false;
  readonly #run: Run;

  constructor(machine: Machine, name: string, input: string, lambda: Lambda) {
    this.machineName = machine.name;
    this.name = name;
    this.arn = localArn("states", `execution:${machine.name}:${name}`);
    this.input = input;
    const taskResourceLocalHandlers: TaskHandlers = Object.fromEntries(
      [...machine.tasks].map(([state, arn]) => [state, (value: Value) => this.#task(lambda, arn, value)]),
    );
    this.#run = machine.interpreter.run(JSON.parse(input), { overrides: { taskResourceLocalHandlers } });
    this.#run.result.then(
      (output) => this.#end("SUCCEEDED", { output: JSON.stringify(output) }),
      (error: Error) => {
        const { name: code, message } = error.cause instanceof Error ? error.cause : error;
        this.#end("FAILED", { error: code, cause: message });
      },
    );
    void this.#followHistory();
  }

  /** As StopExecution: a function that is running goes on. */
  abort(): void {
    this.#end("ABORTED", {});
  }

  async #task(lambda: Lambda, arn: string, value: Value): Promise<Value> {
    // The interpreter would still start a Map's queued items, and retry.
    if (this.status !== "RUNNING") return null;
    // Scheduled, Started, and Succeeded or Failed.
    this.#addHistory(3);
    const payload = JSON.stringify(value);
    this.payloads.push(payload);
    const outcome = await lambda.invoke(arn, payload).catch((error: Error) => {
      throw new AwsError(`Lambda.${error.name}`, error.message);
    });
    const answer = "error" in outcome ? JSON.stringify(outcome.error) : outcome.payload;
    this.payloads.push(answer);
    if ("error" in outcome) throw new AwsError(outcome.error.errorType, answer);
    this.#checkSize(answer);
    return JSON.parse(answer);
  }

  async #followHistory(): Promise<void> {
    for await (const event of this.#run.eventLogs) {
      if (event.type === "StateEntered") {
        this.transitions++;
        this.isWaiting = event.state.type === "Wait";
        this.#addHistory(event.state.type === "Map" ? 4 : 2);
      }
      if (event.type === "StateRetried") this.transitions++;
      if (event.type === "MapIterationStarted") this.#addHistory(2);
      if (event.type === "StateExited") this.#checkSize(JSON.stringify(event.state.output));
    }
  }

  #addHistory(events: number): void {
    this.historyEvents += events;
    if (this.historyEvents <= MAX_HISTORY_EVENTS) return;
    const cause = `The execution reached the maximum number of history events (${MAX_HISTORY_EVENTS}).`;
    this.#end("FAILED", { error: "States.Runtime", cause });
  }

  /** Ends the execution outright, since States.ALL does not catch this error. */
  #checkSize(payload: string): void {
    if (Buffer.byteLength(payload) <= MAX_PAYLOAD_BYTES) return;
    const cause = `A state's result is over ${MAX_PAYLOAD_BYTES} bytes.`;
    this.#end("FAILED", { error: "States.DataLimitExceeded", cause });
  }

  #end(status: Execution["status"], result: { output?: string; error?: string; cause?: string }): void {
    if (this.status !== "RUNNING") return;
    Object.assign(this, { status, stoppedAtMs: Date.now(), isWaiting: false, ...result });
    this.#run.abort();
  }
}
