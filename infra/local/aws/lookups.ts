import { AwsError, localArn, NotModelled } from "./account.ts";
import { jsonOperation, type Service } from "./gateway.ts";
import type { Template } from "./template.ts";

export function parameterService(template: Template): Service {
  return ({ body, target }) => {
    if (target !== "GetParameter") throw new NotModelled(`ssm:${target}`);
    const { Name } = JSON.parse(body.toString()) as { Name: string };
    return jsonOperation("ssm:GetParameter", localArn("ssm", `parameter${Name}`), () => {
      const parameter = template.all("AWS::SSM::Parameter").find(({ name }) => name === Name);
      if (!parameter) throw new AwsError("ParameterNotFound", `Parameter ${Name} not found.`);
      return { Parameter: { Name, ARN: parameter.arn, Type: "String", Value: parameter.properties.Value, Version: 1 } };
    });
  };
}

/** `secrets` goes from ARN to text. */
export function secretService(secrets: Map<string, string>): Service {
  return ({ body, target }) => {
    if (target !== "GetSecretValue") throw new NotModelled(`secretsmanager:${target}`);
    const { SecretId } = JSON.parse(body.toString()) as { SecretId: string };
    return jsonOperation("secretsmanager:GetSecretValue", SecretId, () => {
      if (secrets.has(SecretId)) return { ARN: SecretId, SecretString: secrets.get(SecretId) };
      throw new AwsError("ResourceNotFoundException", "Secrets Manager can't find the specified secret.");
    });
  };
}
