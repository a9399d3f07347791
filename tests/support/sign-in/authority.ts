// A certificate authority whose certificates can last seconds.

import { KeyObject, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";

x509.cryptoProvider.set(webcrypto as Crypto);
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY = 24 * 3600;

function newKeys(): Promise<CryptoKeyPair> {
  return x509.cryptoProvider.get().subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
}

function lasting(seconds: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() - 300_000), notAfter: new Date(Date.now() + seconds * 1000) };
}

export class Authority {
  private constructor(
    private readonly keys: CryptoKeyPair,
    private readonly name: string,
    readonly pem: string,
  ) {}

  static async create(label: string): Promise<Authority> {
    const [keys, name] = [await newKeys(), `CN=${label}`];
    const extensions = [new x509.BasicConstraintsExtension(true, undefined, true)];
    const own = await x509.X509CertificateGenerator.createSelfSigned({
      name,
      keys,
      signingAlgorithm: ALGORITHM,
      extensions,
      ...lasting(DAY),
    });
    return new Authority(keys, name, `${own.toString("pem")}\n`);
  }

  /** A certificate and key in PEM, good for a loopback server and for a client. */
  async issue(user = "server", groups: string[] = [], seconds = DAY): Promise<{ cert: string; key: string }> {
    const keys = await newKeys();
    const certificate = await x509.X509CertificateGenerator.create({
      subject: [...groups.map((group) => ({ O: [group] })), { CN: [user] }],
      issuer: this.name,
      publicKey: keys.publicKey,
      signingKey: this.keys.privateKey,
      signingAlgorithm: ALGORITHM,
      extensions: [new x509.SubjectAlternativeNameExtension([{ type: "ip", value: "127.0.0.1" }])],
      ...lasting(seconds),
    });
    const key = KeyObject.from(keys.privateKey as webcrypto.CryptoKey).export({ type: "pkcs8", format: "pem" });
    return { cert: certificate.toString("pem"), key: key.toString() };
  }
}
