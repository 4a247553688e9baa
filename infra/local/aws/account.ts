export const ACCOUNT = "000000000000";
export const REGION = "us-east-1";

export function localArn(service: string, resource: string): string {
  return `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;
}

/** An error as AWS would answer it. `name` is its code. */
export class AwsError extends Error {
  readonly status: number;

  constructor(code: string, message: string, status = 400) {
    super(message);
    this.name = code;
    this.status = status;
  }
}

/** Thrown for anything that the runner does not emulate, so that it is never silently ignored. */
export class NotModelled extends AwsError {
  constructor(what: string) {
    super("NotModelled", `The local runner (infra/local/aws) does not model ${what}`);
  }
}
