import { Validations } from "aws-cdk-lib";
import type { IConstruct } from "constructs";

interface Parts {
  bucket: IConstruct;
  functions: IConstruct[];
  machines: IConstruct[];
  roles: IConstruct[];
  commandLinePolicies: IConstruct[];
}

/** Tells cdk-nag, in this app or a user's, which of its findings are intended and why. */
export function acknowledgeFindings({ bucket, functions, machines, roles, commandLinePolicies }: Parts): void {
  const acknowledge = (constructs: IConstruct[], rule: string, reason: string): void => {
    for (const construct of constructs) Validations.of(construct).acknowledge({ id: `AwsSolutions-${rule}`, reason });
  };
  acknowledge(
    [bucket],
    "S1",
    "Access logs need a second bucket. CloudTrail data events record readers where that is wanted.",
  );
  acknowledge(functions, "L1", "The bundles are built for, and tested on, Node 24.");
  acknowledge(
    machines,
    "SF1",
    "A Standard execution keeps its whole history for 90 days, and the functions log every cause.",
  );
  acknowledge(machines, "SF2", "Tracing is billed, and the functions send no segments.");
  acknowledge(machines, "IAM5", "CDK grants each function's versions along with the function.");
  acknowledge(
    commandLinePolicies,
    "IAM5",
    "Keys in the deployment's own bucket are hashes, which cannot be listed ahead. Any other * is each namespace's alias.",
  );
  acknowledge(
    roles,
    "IAM5",
    "Bucket keys, execution names and the ids of connections are made at run time, Lambda checks its network calls against *, " +
      "CloudWatch describes composite alarms, EKS lists clusters and ECR gives tokens only for *, and any other * is one that the namespaces prop was given.",
  );
}
