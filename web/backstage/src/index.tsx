// Documented in index.d.ts.

import { createFrontendPlugin } from "@backstage/frontend-plugin-api";
import { EntityContentBlueprint } from "@backstage/plugin-catalog-react/alpha";
import { KUBERNETES_ANNOTATION, KUBERNETES_LABEL_SELECTOR_QUERY_ANNOTATION } from "@backstage/plugin-kubernetes-common";
import type * as Declared from "../index.js";
import { Content } from "./content.tsx";

export const EntityPortholeContent: typeof Declared.EntityPortholeContent = Content;

export const isPortholeAvailable: typeof Declared.isPortholeAvailable = ({ metadata: { annotations } }) =>
  Boolean(annotations?.[KUBERNETES_ANNOTATION] || annotations?.[KUBERNETES_LABEL_SELECTOR_QUERY_ANNOTATION]);

const tab = EntityContentBlueprint.make({
  params: { path: "/shell", title: "Shell", filter: isPortholeAvailable, loader: async () => <Content /> },
});

const plugin: typeof Declared.default = createFrontendPlugin({ pluginId: "porthole", extensions: [tab] });
export default plugin;
