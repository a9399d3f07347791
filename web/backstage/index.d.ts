import type { Entity } from "@backstage/catalog-model";
import type { FrontendPlugin } from "@backstage/frontend-plugin-api";
import type { ReactElement } from "react";

/** The tab's content, for an app that lays out its entity pages by hand. */
export function EntityPortholeContent(): ReactElement;

/** Whether an entity has one of the annotations that lead to pods. */
export function isPortholeAvailable(entity: Entity): boolean;

/** The plugin, for the new frontend system. It adds the tab to each entity that has such an annotation. */
declare const plugin: FrontendPlugin;
export default plugin;
