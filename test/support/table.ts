import { DynamoDBClient, paginateScan } from "@aws-sdk/client-dynamodb";
import type { Fleet } from "./fleet.ts";

/** Every item of the fleet's table, as DynamoDB gives it. */
export async function allRows({ runner }: Fleet) {
  const TableName = runner.template.find("AWS::DynamoDB::Table").name;
  const pages = await Array.fromAsync(paginateScan({ client: new DynamoDBClient() }, { TableName }));
  return pages.flatMap(({ Items }) => Items);
}
