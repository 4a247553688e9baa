import { type ASTNode, Environment, type ParseResult } from "@marcbachmann/cel-js";
import { LRUCache } from "lru-cache";

const MAX_EXPRESSION_LENGTH = 1000;
/** The fields of an object that an expression can name directly. `self` is the whole object. */
export const EXPRESSION_FIELDS = ["apiVersion", "kind", "metadata", "spec", "status", "data"];

// The time limit stops a loop, but not a single call that uses all the memory. These limit how much a value can grow.
const GROWING_FUNCTIONS = ["bind", "join", "hex", "base64"];
const MAX_ADDITIONS = 5;

const programs = new LRUCache<string, ParseResult>({ max: 500 });
let environment: Environment | undefined;

function newEnvironment(): Environment {
  const made = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false });
  for (const name of [...EXPRESSION_FIELDS, "self"]) made.registerVariable(name, "dyn");
  return made;
}

/** @throws if the text is not CEL. */
export function parseExpression(text: string): ParseResult {
  environment ??= newEnvironment();
  const program = programs.get(text) ?? environment.parse(text);
  programs.set(text, program);
  return program;
}

function nodesIn(value: unknown): ASTNode[] {
  if (Array.isArray(value)) return value.flatMap(nodesIn);
  const node = value as ASTNode | null;
  return node?.op ? [node, ...nodesIn(node.args)] : [];
}

const summary = (error: unknown): string => (error as { summary?: string }).summary ?? "it cannot be parsed";

/** Returns why the text is not a valid health check expression, or undefined if it is valid. */
export function expressionProblem(text: string): string | undefined {
  if (text.length > MAX_EXPRESSION_LENGTH) return `longer than the limit of ${MAX_EXPRESSION_LENGTH} characters`;
  let program: ParseResult;
  try {
    program = parseExpression(text);
  } catch (error) {
    return `not valid CEL: ${summary(error)}`;
  }
  const nodes = nodesIn(program.ast);
  const growing = nodes.find((node) => node.op === "rcall" && GROWING_FUNCTIONS.includes(node.args[0]));
  if (growing?.op === "rcall") return `${growing.args[0]}() is not available in a health check`;
  if (nodes.filter(({ op }) => op === "+").length > MAX_ADDITIONS) return `more than ${MAX_ADDITIONS} uses of +`;
  const { error, type } = program.check();
  if (error) return `not valid CEL: ${summary(error)}`;
  return type === "bool" || type === "dyn" ? undefined : `gives ${type}, and must give true or false`;
}
