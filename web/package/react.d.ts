import type { ClassAttributes, HTMLAttributes } from "react";
import type { Attributes, PortholeElement, PortholeEventMap, TokenProvider } from "./index.js";

/** React 19 passes `onready`, `onexit`, `onstate` and `onerror` to the events of those names. */
type Handlers = { [Type in keyof PortholeEventMap as `on${Type}`]?: (event: PortholeEventMap[Type]) => void };

/** The props of any of the elements. */
export interface PortholeProps
  extends HTMLAttributes<PortholeElement>, ClassAttributes<PortholeElement>, Attributes, Handlers {
  tokenProvider?: TokenProvider;
}

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "porthole-terminal": PortholeProps;
      "porthole-logs": PortholeProps;
      "porthole-console": PortholeProps;
    }
  }
}
