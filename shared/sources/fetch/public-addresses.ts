import { lookup } from "node:dns";
import { BlockList, isIPv4, type LookupFunction } from "node:net";

function blockList(family: "ipv4" | "ipv6", subnets: string[]): BlockList {
  const list = new BlockList();
  for (const subnet of subnets) {
    const [address = "", bits] = subnet.split("/");
    list.addSubnet(address, Number(bits), family);
  }
  return list;
}

/** Private, shared, loopback, link-local, multicast and reserved ranges. */
const NOT_PUBLIC_V4 = [
  "0.0.0.0/8",
  "10.0.0.0/8",
  "100.64.0.0/10",
  "127.0.0.0/8",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.0.0.0/24",
  "192.168.0.0/16",
  "198.18.0.0/15",
  "224.0.0.0/3",
];
const notPublicV4 = blockList("ipv4", NOT_PUBLIC_V4);
const globalUnicast = blockList("ipv6", ["2000::/3"]);
/** Teredo and 6to4 wrap an IPv4 address, which may be a private one. */
const tunnels = blockList("ipv6", ["2001::/32", "2002::/16"]);

export function isPublicAddress(address: string): boolean {
  if (isIPv4(address)) return !notPublicV4.check(address, "ipv4");
  return globalUnicast.check(address, "ipv6") && !tunnels.check(address, "ipv6");
}

export class NoPublicAddress extends Error {}

/** The socket connects to the very addresses that were checked, so a second DNS answer cannot swap them. */
export function lookupOnly(isAccepted: (address: string) => boolean): LookupFunction {
  return (hostname, options, done) => {
    lookup(hostname, { ...options, all: true }, (error, found) => {
      if (error) return done(error, []);
      const accepted = found.filter(({ address }) => isAccepted(address));
      const [first] = accepted;
      if (!first) return done(new NoPublicAddress(), []);
      return options.all ? done(null, accepted) : done(null, first.address, first.family);
    });
  };
}
