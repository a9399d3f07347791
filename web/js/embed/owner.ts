// The boundary between an element and the code that it loads.

import type { Attributes, Details, Diagnosis, State, TokenProvider } from "../../package/index.js";

export type Kind = "terminal" | "logs" | "console";

/** A failure that the element itself finds. docs/reference/embedding.md lists the codes. */
export interface Problem {
  code:
    | "embed-load"
    | "embed-gateway"
    | "embed-plain-http"
    | "embed-attributes"
    | "embed-token"
    | "embed-logs"
    | "embed-close";
  summary: string;
  fix?: string;
  /** The error behind it. */
  said?: unknown;
}

/** An element, as one of its instances sees it. */
export interface Owner {
  /** The site's address, ending in `/`. */
  readonly base: string;
  readonly kind: Kind;
  readonly attributes: Attributes;
  readonly element: HTMLElement;
  readonly shadow: ShadowRoot;
  /** Whether the element still wants this instance. */
  isCurrent(): boolean;
  diagnose(problem: Problem): Diagnosis;
  provider(): TokenProvider | undefined;
  /** Resolves when the page next sets `tokenProvider`. */
  providerSet(): Promise<void>;
  emit<Type extends keyof Details>(type: Type, detail: Details[Type]): void;
  setState(state: State): void;
  close(): void;
  /** Ends this instance at once, and leaves its shells running. */
  detach(): void;
}
