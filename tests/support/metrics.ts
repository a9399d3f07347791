// Reading a gateway's metrics.

import type { Gateway } from "./gateway.ts";

/** The flag that turns them on. */
export const METRICS = "--metrics-listen=127.0.0.1:0";

export function metricsUrl(gateway: Gateway): string {
  const url = /^Metrics are at (\S+)\n/m.exec(gateway.log)?.[1];
  if (!url) throw new Error(`the gateway was not started with ${METRICS}`);
  return url;
}

export async function scrape(gateway: Gateway): Promise<string> {
  return (await fetch(metricsUrl(gateway))).text();
}

/** The value of one series, written as the gateway writes it. NaN if there is none. */
export async function metric(gateway: Gateway, series: string): Promise<number> {
  const line = (await scrape(gateway)).split("\n").find((line) => line.startsWith(`${series} `));
  return Number(line?.slice(series.length));
}
