// From an element's attributes to the console's address for them.

import type { Attributes } from "../../package/index.js";
import type { Kind, Problem } from "./owner.ts";

/** A DNS subdomain, which cannot be taken for any other part of an address. */
const NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;

/** The fragment that shows what `attributes` ask for, on a site with these clusters. */
export function placeOf(kind: Kind, attributes: Attributes, clusters: string[]): string | Problem {
  const { namespace, pod, container, selector, command } = attributes;
  const cluster = attributes.cluster ?? (kind === "console" || clusters.length === 1 ? clusters[0] : undefined);
  const wrong = (what: string, fix?: string): Problem => ({
    code: "embed-attributes",
    summary: `<porthole-${kind}> ${what}.`,
    fix,
  });
  if (cluster === undefined || !clusters.includes(cluster)) {
    const what = cluster === undefined ? "needs a cluster" : `names the unknown cluster “${cluster}”`;
    return wrong(what, `Use one of these: ${clusters.join(", ") || "none is configured"}.`);
  }
  for (const [name, value] of Object.entries({ namespace, pod, container })) {
    if (value !== undefined && !NAME.test(value)) return wrong(`has the ${name} “${value}”, which is not a name`);
  }
  if (pod && selector) return wrong("takes a pod or a selector, not both");
  if (command && kind !== "terminal") return wrong("takes no command");
  if (!pod && !selector && kind !== "console") return wrong("needs a pod or a selector");
  if ((pod || selector) && !namespace) return wrong("needs a namespace");

  const link = (...parts: (string | undefined)[]): string =>
    `#/${[cluster, ...parts].flatMap((part) => (part ? encodeURIComponent(part) : [])).join("/")}`;
  if (kind === "logs") {
    // A lone label would be read as a pod's name.
    return link(
      "!logs",
      namespace,
      pod ?? (NAME.test(selector ?? "") ? `${selector},${selector}` : selector),
      container,
    );
  }
  return selector ? link("!ready", namespace, selector) : link(namespace, pod, pod && container);
}
