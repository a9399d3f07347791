// A Backstage app with the catalog, the Kubernetes plugin and Porthole's.

import "@backstage/ui/css/styles.css";
import { googleAuthApiRef } from "@backstage/core-plugin-api";
import { createApp } from "@backstage/frontend-defaults";
import { ApiBlueprint, createFrontendModule } from "@backstage/frontend-plugin-api";
import catalog from "@backstage/plugin-catalog/alpha";
import kubernetes from "@backstage/plugin-kubernetes/alpha";
import porthole from "porthole-backstage";
import { createRoot } from "react-dom/client";

/** The test supplies the ID token that a sign-in at Google would. */
declare function idToken(): Promise<string>;

const google = ApiBlueprint.make({
  name: "google-auth",
  params: (define) =>
    define({ api: googleAuthApiRef, deps: {}, factory: () => ({ getIdToken: idToken }) as typeof googleAuthApiRef.T }),
});

const signIn = createFrontendModule({ pluginId: "app", extensions: [google] });
const app = createApp({ features: [catalog, kubernetes, porthole, signIn] });
createRoot(document.getElementById("root") as HTMLElement).render(app.createRoot());
