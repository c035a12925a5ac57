// usage: postern exec -- node https.mjs URL REFUSED_URL
//
// Node 20 reads the CA's variable, and leaves the proxy's to a library.
import assert from "node:assert/strict";
import { once } from "node:events";
import https from "node:https";
import { text } from "node:stream/consumers";
import { HttpsProxyAgent } from "https-proxy-agent";

const [url, refused] = process.argv.slice(2);
const agent = new HttpsProxyAgent(process.env.HTTPS_PROXY);

async function get(url) {
  const [response] = await once(https.get(url, { agent }), "response");
  return JSON.parse(await text(response));
}

assert.equal(await get(url), "hello");
assert.equal((await get(refused)).error.code, "url_not_allowed");
