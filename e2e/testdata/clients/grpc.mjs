// usage: postern exec -- node grpc.mjs SITE REFUSED_SITE
import assert from "node:assert/strict";
import { once } from "node:events";
import grpc from "@grpc/grpc-js";

const [site, refused] = process.argv.slice(2).map((url) => new grpc.Client(new URL(url).host, grpc.credentials.createSsl()));

// A google.protobuf.StringValue of under 128 bytes.
const encode = (text) => Buffer.from([0x0a, text.length, ...Buffer.from(text)]);
const decode = (bytes) => bytes.subarray(2).toString();

const unary = (client, text) =>
  new Promise((resolve) => client.makeUnaryRequest("/test.Echo/Unary", encode, decode, text, (error, reply) => resolve(error ?? reply)));

assert.equal(await unary(site, "hello"), "hello");
const failure = await unary(site, "fail");
assert.deepEqual([failure.code, failure.details], [grpc.status.FAILED_PRECONDITION, "as asked"]);
assert.equal((await unary(refused, "hello")).code, grpc.status.PERMISSION_DENIED);

// Each message waits for the answer to the last, so buffering either way would hang.
const stream = site.makeBidiStreamRequest("/test.Echo/Stream", encode, decode);
for (const text of ["one", "two", "three"]) {
  stream.write(text);
  assert.deepEqual(await once(stream, "data"), [text]);
}
stream.end();
const [status] = await once(stream, "status");
assert.deepEqual([status.code, status.metadata.get("farewell")], [grpc.status.OK, ["goodbye"]]);

site.close();
refused.close();
