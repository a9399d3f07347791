// What bundle.js provides.

declare module "porthole-bindings" {
  export default function init(options: { module_or_path: URL | WebAssembly.Module }): Promise<unknown>;
  export function start(root: HTMLElement, base: string): Promise<void>;
  /** Documented in web/src/element.rs. */
  export class Embedded {
    static refusal(base: string, config: string): string | undefined;
    constructor(base: string, config: string, embedder: import("./embed/embedder.ts").Embedder);
    admit(cluster: string, token: string): Promise<string | null | undefined>;
    explain(cluster: string, words?: string): void;
    go(fragment: string): void;
    refresh(): void;
    focus(): boolean;
    send(text: string): void;
    detach(): void;
    hangUp(): void;
    free(): void;
  }
}

declare module "porthole-wasm" {
  const path: string;
  export default path;
}

declare module "*.css" {
  const text: string;
  export default text;
}
