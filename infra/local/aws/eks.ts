import { ACCOUNT, AwsError, NotModelled } from "./account.ts";
import { Allowance } from "./allowance.ts";
import { jsonOperation, type Service } from "./gateway.ts";

export interface EksClusterRecord {
  /** Default: the stack's own. */
  account?: string;
  /** Default: every region. */
  region?: string;
  endpoint: string;
  /** PEM. */
  ca: string;
  /** Default: ACTIVE. */
  status?: string;
  createdMs?: number;
  tags?: Record<string, string>;
}

const PAGE_SIZE = 100;

/** ListClusters and DescribeCluster, throttled for each account and region. */
export class Eks {
  /** By name. */
  readonly clusters = new Map<string, EksClusterRecord>();
  /** AWS publishes no figure for these calls, so the rate is assumed. */
  callsPerSecond = 10;
  readonly #allowances = new Map<string, Allowance>();

  readonly service: Service = ({ incoming, url, principal }) => {
    const [path, name] = /^\/clusters(?:\/([^/]+))?$/.exec(url.pathname) ?? [];
    if (!path || incoming.method !== "GET") throw new NotModelled(`the EKS request ${incoming.method} ${url.pathname}`);
    const [account, region] = [principal.account ?? ACCOUNT, incoming.headers.authorization?.split("/")[2] ?? ""];
    const isHere = (cluster: EksClusterRecord): boolean =>
      (cluster.account ?? ACCOUNT) === account && (cluster.region ?? region) === region;
    if (!name) {
      return jsonOperation("eks:ListClusters", "*", () => {
        this.#spend(`${account} ${region}`);
        const after = url.searchParams.get("nextToken") ?? "";
        const names = [...this.clusters]
          .flatMap(([each, cluster]) => (each > after && isHere(cluster) ? each : []))
          .sort();
        return {
          clusters: names.slice(0, PAGE_SIZE),
          nextToken: names.length > PAGE_SIZE ? names[PAGE_SIZE - 1] : null,
        };
      });
    }
    const arn = `arn:aws:eks:${region}:${account}:cluster/${name}`;
    return jsonOperation("eks:DescribeCluster", arn, () => {
      this.#spend(`${account} ${region}`);
      const found = this.clusters.get(name);
      if (!found || !isHere(found))
        throw new AwsError("ResourceNotFoundException", `No cluster found for name: ${name}.`, 404);
      const { status = "ACTIVE", endpoint, ca, createdMs = 0, tags = {} } = found;
      return {
        cluster: {
          name,
          arn,
          status,
          tags,
          createdAt: createdMs / 1000,
          endpoint,
          certificateAuthority: { data: btoa(ca) },
        },
      };
    });
  };

  #spend(place: string): void {
    const known = this.#allowances.get(place);
    const allowance = known?.perSecond === this.callsPerSecond ? known : new Allowance(this.callsPerSecond);
    this.#allowances.set(place, allowance);
    if (allowance.isSpent) throw new AwsError("TooManyRequestsException", "Too Many Requests", 429);
    allowance.spend(1);
  }
}
