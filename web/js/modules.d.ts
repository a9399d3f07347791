// What bundle.js provides.

declare module "porthole-bindings" {
  export default function init(options: { module_or_path: URL }): Promise<unknown>;
  export function start(root: HTMLElement, base: string): Promise<void>;
}

declare module "porthole-wasm" {
  const path: string;
  export default path;
}

declare module "*.css" {
  const text: string;
  export default text;
}
