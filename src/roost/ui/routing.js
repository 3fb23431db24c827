// Pages have real addresses. Those of jobs, allocations and nodes are the ones that `nomad` prints.
import { useLayoutEffect, useState } from "preact/hooks";
import { path, query } from "./api.js";

export const to = {
  job: (id, namespace) => path`/ui/jobs/${id}@${namespace}`,
  edit: (id, namespace) => path`/ui/jobs/${id}@${namespace}/edit`,
  stack: (name, namespace) => path`/ui/stacks/${name}@${namespace}`,
  allocation: (id) => path`/ui/allocations/${id}`,
  node: (id) => path`/ui/nodes/${id}`,
  network: (name) => path`/ui/networks/${name}`,
};

export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** The page's parameters, and a function that changes some of them. */
export function parameters() {
  const given = Object.fromEntries(new URLSearchParams(location.search));
  const change = (some) => go(location.pathname + query({ ...given, ...some }), { replace: true });
  return [given, change];
}

export function usePathname() {
  const [, setAddress] = useState(location.href);
  useLayoutEffect(() => {
    const stop = new AbortController();
    addEventListener("popstate", () => setAddress(location.href), { signal: stop.signal });
    addEventListener("click", followLink, { signal: stop.signal });
    return () => stop.abort();
  }, []);
  return location.pathname;
}

function followLink(event) {
  const link = event.target.closest("a[href^='/ui/']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.button) return;
  event.preventDefault();
  go(link.href);
}
