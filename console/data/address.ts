import { useEffect, useState } from "preact/hooks";

const part = encodeURIComponent;

export const ADDRESS = {
  fleet: (query: Record<string, string> = {}): string => withQuery("/", query),
  images: (query: Record<string, string> = {}): string => withQuery("/images", query),
  record: (query: Record<string, string> = {}): string => withQuery("/record", query),
  sets: (): string => "/sets",
  bundle: (name: string): string => `/bundles/${part(name)}`,
  spoke: (name: string): string => `/spokes/${part(name)}`,
  delivery: (bundle: string, spoke: string): string => `/bundles/${part(bundle)}/spokes/${part(spoke)}`,
  diff: (bundle: string, from: number, to: number): string => `/bundles/${part(bundle)}/diff?from=${from}&to=${to}`,
};

function withQuery(path: string, query: Record<string, string>): string {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return search ? `${path}?${search}` : path;
}

const announce = (): unknown => dispatchEvent(new PopStateEvent("popstate"));

/** Updates the URL without adding a history entry, so that Back does not replay each keystroke of a filter. */
export function replaceAddress(address: string): void {
  history.replaceState(null, "", address);
  announce();
}

function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest("a");
  if (link?.origin !== location.origin || link.hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  announce();
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

export function useAddress(): URL {
  const [href, setHref] = useState(location.href);
  useEffect(() => {
    addEventListener("popstate", () => setHref(location.href));
    document.addEventListener("click", followLink);
  }, []);
  return new URL(href);
}
