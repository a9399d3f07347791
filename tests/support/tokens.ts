// Checks and forgeries of tokens.

import { sign } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { expect } from "@playwright/test";
import type { Cluster } from "./cluster.ts";
import { type Handshake, subprotocol } from "./http.ts";

/** Asserts that the token travelled in the subprotocol, nowhere else, and did not come back. */
export function expectTokenOnlyInSubprotocol(handshake: Handshake | undefined, token: string, chosen: string): void {
  const { "sec-websocket-protocol": offer, ...others } = handshake?.request ?? {};
  expect(offer?.split(", ")).toContain(subprotocol(token));
  expect(handshake?.reply["sec-websocket-protocol"]).toBe(chosen);
  const rest = JSON.stringify([handshake?.url, others, handshake?.reply]);
  expect(rest).not.toContain(token);
  expect(rest).not.toContain(Buffer.from(token).toString("base64url"));
}

/** `token` with some claims changed, signed with the sandbox's own key. */
export function resigned(cluster: Cluster, token: string, changes: object): string {
  const [header, payload = ""] = token.split(".");
  const claims = { ...JSON.parse(Buffer.from(payload, "base64url").toString()), ...changes };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  const key = fs.readFileSync(path.join(cluster.folder, "pki/sa.key"));
  return `${signed}.${sign("sha256", Buffer.from(signed), { key, dsaEncoding: "ieee-p1363" }).toString("base64url")}`;
}

/**
 * A token of `account` with `length` characters, or up to three more. The API
 * server issues it, with a second audience as padding, so any cluster accepts it.
 */
export async function longToken(cluster: Cluster, length = 16_000, account = "test-sa"): Promise<string> {
  const [, claims = ""] = (await cluster.token(account)).split(".");
  const audiences: string[] = JSON.parse(Buffer.from(claims, "base64url").toString()).aud;
  const padded = (padding: number): Promise<string> =>
    cluster.token(account, ...[...audiences, "x".repeat(padding)].map((audience) => `--audience=${audience}`));
  return padded(2 + Math.floor(((length - (await padded(1)).length) * 3) / 4));
}

/** Seconds since the Unix epoch. */
export function now(): number {
  return Math.floor(Date.now() / 1000);
}
