// That app's backend. It serves the bundle in node_modules/app, as a deployed Backstage does.

const backend = require("@backstage/backend-defaults").createBackend();
backend.add(import("@backstage/plugin-app-backend"));
backend.add(import("@backstage/plugin-auth-backend"));
backend.add(import("@backstage/plugin-auth-backend-module-guest-provider"));
backend.add(import("@backstage/plugin-catalog-backend"));
backend.add(import("@backstage/plugin-kubernetes-backend"));
backend.start();
