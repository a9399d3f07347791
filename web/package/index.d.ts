/** Why a token is asked for. After `expiring` or `rejected`, a cached one will not do. */
export type TokenReason = "start" | "expiring" | "rejected";

/** Gives the user's bearer token for one cluster. */
export type TokenProvider = (cluster: string, why: { reason: TokenReason }) => string | Promise<string>;

/** How an element stands. Later versions may add states. */
export type State =
  "connecting" | "connected" | "reconnecting" | "locked" | "taken-over" | "exited" | "failed" | "detached" | "closed";

/** A container in a pod in a cluster. */
export interface Target {
  cluster: string;
  namespace: string;
  pod: string;
  container?: string;
}

/** An RBAC fix. */
export interface Grant {
  yaml: string;
  commands: string;
}

/** What failed, where, and what to do about it. It never holds a token. */
export interface Diagnosis {
  /** The place on the way that failed, such as `browser`, `authorization` or `kubelet`. */
  hop: string;
  /** The kind of failure. Codes are stable. */
  code: string;
  summary: string;
  serverSaid: string | null;
  causes: string[];
  fixes: { title: string; text: string | null; snippet: { language: string; code: string } | null }[];
  grant: (Grant & { onlyThisObject: Grant | null }) | null;
  warnings: string[];
  suggestions: { label: string; target: Target }[];
  tokenRejected: boolean;
  understood: boolean;
}

/** The `detail` of each event. */
export interface Details {
  /**
   * A terminal takes input, a log is open, or the console is signed in. Only a terminal has a target.
   * `resumed` says that its process was started earlier, and may have ended.
   */
  ready: { target: Target | null; resumed: boolean };
  /** A process or a log has ended. The code is null where the cluster gives none that can be trusted. */
  exit: { target: Target | null; code: number | null };
  state: { state: State };
  error: { diagnosis: Diagnosis };
}

/** The events of an element or a frame. None bubbles. */
export type PortholeEventMap = { [Type in keyof Details]: CustomEvent<Details[Type]> };

/** What an element shows. Each is an attribute, and a property of the same name. */
export interface Attributes {
  cluster?: string;
  namespace?: string;
  pod?: string;
  container?: string;
  /** A command line as a person types it, in place of a shell. It runs once in a browser tab, for each `id`. */
  command?: string;
  /** A label selector, or a workload such as `deployment/web`, in place of `pod`. */
  selector?: string;
  /** Whether its shells run under a keeper, and so outlive the gateway. It is read as the element connects. */
  durable?: boolean;
  /** Why the user goes into the pod. Without it, a cluster that requires one has them asked. */
  reason?: string;
}

/** `<porthole-terminal>`, `<porthole-logs>` or `<porthole-console>`. */
export interface PortholeElement extends HTMLElement, Attributes {
  tokenProvider: TokenProvider | undefined;
  readonly state: State;
  /** Types `text` into the terminal, once it has connected. It is false if the text will not be sent. */
  send(text: string): boolean;
  /** Hangs up, even after a removal, which only detaches. It resolves when that is done, or after the error `embed-close`. */
  close(): Promise<void>;
  addEventListener<Type extends keyof PortholeEventMap>(
    type: Type,
    listener: (event: PortholeEventMap[Type]) => void,
    options?: boolean | AddEventListenerOptions,
  ): void;
  addEventListener(...parameters: Parameters<HTMLElement["addEventListener"]>): void;
  removeEventListener<Type extends keyof PortholeEventMap>(
    type: Type,
    listener: (event: PortholeEventMap[Type]) => void,
    options?: boolean | EventListenerOptions,
  ): void;
  removeEventListener(...parameters: Parameters<HTMLElement["removeEventListener"]>): void;
}

/** Defines the elements, from the gateway at this address. A page can use one gateway. */
export function loadPorthole(gateway: string | URL): Promise<void>;

/** What a frame shows. */
export interface FrameContent {
  element: "terminal" | "logs" | "console";
  /** No message can supply a command. */
  attributes?: Omit<Attributes, "command">;
  /** `color-scheme`, and the `--porthole-*` properties. */
  style?: Record<string, string>;
}

/** A message to the frame. Each also has `porthole: 1`. */
export type ToFrame =
  | ({ type: "open"; name?: string; memory?: string } & FrameContent)
  | { type: "token"; id: number; token?: string; error?: string }
  | { type: "send"; text: string }
  | { type: "focus" }
  | { type: "close" };

/** A message from the frame. Each also has `porthole: 1`. */
export type FromFrame =
  | { type: "hello" }
  | { type: "token-request"; id: number; cluster: string; reason: TokenReason }
  | { type: "memory"; name?: string; memory: string }
  | { type: "refused"; message: string }
  | { [Type in keyof Details]: { type: Type; detail: Details[Type] } }[keyof Details];

/** The events of a frame: an element's, and that of a message which it did not take. */
export interface FrameEventMap extends PortholeEventMap {
  refused: CustomEvent<{ message: string }>;
}

/** The page's end of an iframe that shows an element. */
export class PortholeFrame extends EventTarget {
  /** Loads the gateway's frame page into `iframe`, whose `id` tells it from others with the same content. */
  constructor(iframe: HTMLIFrameElement, options: { gateway: string | URL; tokenProvider: TokenProvider });
  /** Shows `content`. Other attributes retarget it, and detach the shell that it had. */
  open(content: FrameContent): void;
  send(text: string): void;
  focus(): void;
  /**
   * Hangs up and stops listening, for good. Call it after removing the iframe, which only
   * detaches, or else remove the iframe once this resolves.
   */
  close(): Promise<void>;
  addEventListener<Type extends keyof FrameEventMap>(
    type: Type,
    listener: (event: FrameEventMap[Type]) => void,
    options?: boolean | AddEventListenerOptions,
  ): void;
  addEventListener(...parameters: Parameters<EventTarget["addEventListener"]>): void;
}

declare global {
  interface HTMLElementTagNameMap {
    "porthole-terminal": PortholeElement;
    "porthole-logs": PortholeElement;
    "porthole-console": PortholeElement;
  }
}
