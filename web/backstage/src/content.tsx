// The tab: the pods, and under them what is open.

import { type Entity, stringifyEntityRef } from "@backstage/catalog-model";
import { InfoCard, WarningPanel } from "@backstage/core-components";
import { useEntity } from "@backstage/plugin-catalog-react";
import { Tab, Tabs } from "@material-ui/core";
import { useEffect, useRef, useState } from "react";
import { loadPorthole } from "../../package/index.js";
import { type Gateway, useGateway } from "./gateway.ts";
import { Panel } from "./panel.tsx";
import { Pods } from "./pods.tsx";
import { useViews } from "./views.ts";

export function Content() {
  const [{ entity }, gateway] = [useEntity(), useGateway()];
  if (gateway) return <Workspace key={stringifyEntityRef(entity)} entity={entity} gateway={gateway} />;
  const message = "Set porthole.url in app-config.yaml to the gateway's address.";
  return <WarningPanel title="Porthole is not configured" message={message} defaultExpanded />;
}

function Workspace({ entity, gateway }: { entity: Entity; gateway: Gateway }) {
  const views = useViews(stringifyEntityRef(entity));
  const [elements, setElements] = useState<"loading" | "loaded" | "failed">("loading");
  useEffect(() => {
    loadPorthole(gateway.url).then(
      () => setElements("loaded"),
      () => setElements("failed"),
    );
  }, [gateway]);

  // What is opened lands under the pods, which on a laptop is off the screen.
  const box = useRef<HTMLDivElement>(null);
  const [opened, setOpened] = useState<string>();
  useEffect(() => {
    if (opened && elements === "loaded") box.current?.scrollIntoView({ block: "end" });
  }, [opened, elements]);

  const advice = `Check that ${gateway.url} is up, and is in the script-src of backend.csp. Then reload.`;
  return (
    <div ref={box} style={{ display: "grid", gap: 16, gridTemplateColumns: "minmax(0, 1fr)" }}>
      {elements === "failed" && <WarningPanel title="Porthole could not be loaded" message={advice} defaultExpanded />}
      <Pods entity={entity} onOpen={(kind, place) => setOpened(views.add(kind, place))} />
      {elements === "loaded" && views.shown && (
        <InfoCard>
          <Tabs
            aria-label="Open shells and logs"
            variant="scrollable"
            indicatorColor="primary"
            value={views.shown.id}
            onChange={(_, id: string) => views.show(id)}
          >
            {views.open.map(({ id, kind, pod }) => (
              <Tab
                key={id}
                id={`${id}-tab`}
                value={id}
                label={`${kind === "logs" ? "Logs" : "Shell"}: ${pod}`}
                style={{ textTransform: "none" }}
              />
            ))}
          </Tabs>
          {views.open.map((view) => (
            <Panel
              key={view.id}
              gateway={gateway}
              view={view}
              isShown={view === views.shown}
              onClosed={() => views.remove(view.id)}
            />
          ))}
        </InfoCard>
      )}
    </div>
  );
}
