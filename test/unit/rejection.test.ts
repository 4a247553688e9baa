import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { describeRejection, isOnlyImmutable, isTransient } from "../../shared/apply/attempt/rejection.ts";

const answers = JSON.parse(readFileSync(join(import.meta.dirname, "../cases/immutable-responses.json"), "utf8")).filter(
  ({ status }) => status,
);
const answerTo = (name: string) => answers.find((answer) => answer.case === name);

it.each(answers)("tells an immutable change from a look-alike: $case", (answer) => {
  expect(isOnlyImmutable(answer)).toBe(!answer.case.startsWith("CONTROL"));
});

it.each(answers)("retries early only what may pass: $case", (answer) => {
  expect(isTransient(answer)).toBe(answer.code === 409);
});

it.each([
  ["Job template", "spec.template: Invalid value: field is immutable"],
  ["Service clusterIP", "spec.clusterIPs[0]: Invalid value: may not change once set"],
  ["Secret type", "type: Invalid value: field is immutable"],
  ["CONTROL plain invalid", "spec.replicas: Invalid value: must be greater than or equal to 0"],
  ["CONTROL bool in ConfigMap", ".data.a: expected string"],
  ["CONTROL unknown field", ".spec.replikas: field not declared in schema"],
])("says why without the value: %s", (name, message) => {
  expect(describeRejection(answerTo(name))).toBe(message);
});

it("leaves out the diff that comes with a claim's refusal", () => {
  expect(describeRejection(answerTo("PVC (unbound) shrink"))).not.toContain("Gi");
});

it("withholds what a webhook says of a secret object, and only of a secret one", () => {
  const answer = {
    code: 403,
    status: { message: 'admission webhook "gate.example.test" denied the request: 2retnuh is weak' },
  };
  const wanted = { ref: { apiVersion: "v1", kind: "Secret", name: "db" }, manifest: { data: { k: btoa("hunter2") } } };
  expect(describeRejection(answer, { ...wanted, isSecret: true })).toMatch(
    /^admission webhook "gate.example.test" denied it\. [^2]*$/,
  );
  expect(describeRejection(answer, { ...wanted, isSecret: false })).toContain("is weak");
});
