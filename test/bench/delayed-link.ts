import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

function pass(from: Socket, to: Socket, delayMs: number, notBeforeMs: number): void {
  const later = (act: () => void) => setTimeout(act, delayMs + Math.max(notBeforeMs - Date.now(), 0));
  from.setNoDelay().on("error", () => {});
  from.on("data", (bytes) => later(() => to.write(bytes))).on("close", () => later(() => to.destroy()));
}

/** Leads to a server on this machine as if it were far away. TCP's own handshake takes a round trip too. */
export async function delayedLink(url: string, oneWayMs: number) {
  const server = createServer((near) => {
    const far = connect(Number(new URL(url).port), "127.0.0.1");
    pass(near, far, oneWayMs, Date.now() + 2 * oneWayMs);
    pass(far, near, oneWayMs, 0);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    [Symbol.dispose]: () => void server.close(),
  };
}
