import { Stack } from "aws-cdk-lib";
import type { Construct } from "constructs";
import type { Options } from "./options.ts";

/** In CDK's `repositoryUri`, the domain is a token for `AWS::URLSuffix`, and the account and the region may be tokens too. */
const ECR_PREFIX =
  /^oci:\/\/(.+?)\.dkr\.ecr(?:-fips)?\.(\$\{Token\[[^\]]+\]\}|[^.]+)\.(?:amazonaws\.com(?:\.cn)?|\$\{Token\[[^\]]+\]\})(?:\/(.*?))?\/*$/;

/** The ARNs of the ECR repositories that the namespaces' `urls` name. */
export function ecrRepositories(scope: Construct, { namespaces }: Options): string[] {
  return Object.values(namespaces)
    .flatMap(({ urls = [] }) => urls)
    .flatMap((url) => {
      const [, account, region, path] = ECR_PREFIX.exec(url) ?? [];
      const names = !account ? [] : path ? [path, `${path}/*`] : ["*"];
      return names.map((resourceName) =>
        Stack.of(scope).formatArn({ service: "ecr", account, region, resource: "repository", resourceName }),
      );
    });
}
