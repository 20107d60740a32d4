// Verify a Sekisho webhook with Node's own modules alone.
//
// Call either function with the body as a Buffer, exactly as it arrived, before parsing it. To check
// a saved delivery: WEBHOOK_SECRET=whsec_... node verify-webhook.mjs headers.json body.json

import { createHmac, timingSafeEqual } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";

const TOLERANCE_S = 300;

// Prefer this one: it covers the id and the time, and outlasts a rotation by a day.
export function hasStandardSignature(secret, headers, body) {
  const timestamp = headers["webhook-timestamp"];
  if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= TOLERANCE_S)) return false;
  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  const signed = createHmac("sha256", key).update(`${headers["webhook-id"]}.${timestamp}.`);
  const expected = `v1,${signed.update(body).digest("base64")}`;
  return (headers["webhook-signature"] ?? "").split(" ").some((offered) => same(expected, offered));
}

export function hasHackiiSignature(secret, headers, body) {
  const expected = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
  return same(expected, headers["x-hackii-signature"] ?? "");
}

function same(expected, offered) {
  const [left, right] = [Buffer.from(expected), Buffer.from(offered)];
  return left.length === right.length && timingSafeEqual(left, right);
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  const [savedHeaders, body] = process.argv.slice(2).map((name) => readFileSync(name));
  const headers = Object.fromEntries(new Headers(JSON.parse(savedHeaders)));
  const delivery = [process.env.WEBHOOK_SECRET, headers, body];
  const results = {
    standard: hasStandardSignature(...delivery),
    hackii: hasHackiiSignature(...delivery),
  };
  console.log(JSON.stringify(results));
  process.exitCode = results.standard && results.hackii ? 0 : 1;
}
