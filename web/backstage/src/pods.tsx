// The entity's pods, as Backstage's Kubernetes plugin finds them.

import type { Entity } from "@backstage/catalog-model";
import { InfoCard, Progress, WarningPanel } from "@backstage/core-components";
import type { ClusterObjects } from "@backstage/plugin-kubernetes-common";
import { useKubernetesObjects } from "@backstage/plugin-kubernetes-react";
import {
  Button,
  Table,
  TableBody,
  TableCell,
  TableContainer,
  TableHead,
  TableRow,
  Typography,
} from "@material-ui/core";
import type { Place, View } from "./views.ts";

const COLUMNS = ["Pod", "Container", "Status", "Namespace", "Cluster", "Open"];

function containersOf({ cluster, resources }: ClusterObjects): { place: Place; status: string }[] {
  const pods = resources.flatMap((found) => (found.type === "pods" ? found.resources : []));
  return pods.flatMap(({ metadata, spec, status }) =>
    (spec?.containers ?? []).map(({ name: container }) => {
      const { state, ready } = status?.containerStatuses?.find(({ name }) => name === container) ?? {};
      const running = state?.running && (ready ? "Running" : "Not ready");
      const words = running ?? state?.waiting?.reason ?? state?.terminated?.reason ?? status?.phase ?? "Unknown";
      return {
        place: { cluster: cluster.name, namespace: metadata?.namespace ?? "", pod: metadata?.name ?? "", container },
        status: metadata?.deletionTimestamp ? "Terminating" : words,
      };
    }),
  );
}

/** Why a cluster's pods are missing. The plugin also asks for other kinds, which do not matter here. */
function problemsOf({ cluster, errors }: ClusterObjects): string[] {
  return errors.flatMap((error) => {
    if (error.errorType === "FETCH_ERROR") return `${cluster.name}: ${error.message}`;
    const { resourcePath = "", statusCode, errorType } = error;
    const isOfPods = /^\/api\/v1\/(namespaces\/[^/]+\/)?pods$/.test(resourcePath);
    return isOfPods ? `${cluster.name} answered ${statusCode ?? errorType} to ${resourcePath}` : [];
  });
}

export function Pods({ entity, onOpen }: { entity: Entity; onOpen: (kind: View["kind"], place: Place) => void }) {
  const { kubernetesObjects, error } = useKubernetesObjects(entity);
  const clusters = kubernetesObjects?.items ?? [];
  const problems = error ? [error] : [...new Set(clusters.flatMap(problemsOf))];
  const rows = clusters.flatMap(containersOf);
  const button = (label: string, kind: View["kind"], place: Place) => (
    <Button
      size="small"
      color="primary"
      aria-label={`${label}: ${place.container} in ${place.pod}`}
      onClick={() => onOpen(kind, place)}
    >
      {label}
    </Button>
  );
  return (
    <InfoCard title="Pods">
      {problems.map((problem) => (
        <WarningPanel key={problem} title="Pods could not be listed" message={problem} defaultExpanded />
      ))}
      {!kubernetesObjects && !error && <Progress />}
      {kubernetesObjects && rows.length + problems.length === 0 && (
        <Typography>No pod matches this entity's Kubernetes annotations.</Typography>
      )}
      {rows.length > 0 && (
        <TableContainer style={{ maxHeight: "18em" }}>
          <Table size="small" stickyHeader>
            <TableHead>
              <TableRow>
                {COLUMNS.map((column) => (
                  <TableCell key={column}>{column}</TableCell>
                ))}
              </TableRow>
            </TableHead>
            <TableBody>
              {rows.map(({ place, status }) => (
                <TableRow key={JSON.stringify(place)}>
                  {[place.pod, place.container, status, place.namespace, place.cluster].map((text, column) => (
                    <TableCell key={COLUMNS[column]}>{text}</TableCell>
                  ))}
                  <TableCell style={{ whiteSpace: "nowrap" }}>
                    {button("Shell", "terminal", place)}
                    {button("Logs", "logs", place)}
                  </TableCell>
                </TableRow>
              ))}
            </TableBody>
          </Table>
        </TableContainer>
      )}
    </InfoCard>
  );
}
