// usage: node mcp.mjs SITE REFUSED_SITE URL         (the token is in $POSTERN_TOKEN)
//        node mcp.mjs SITE REFUSED_SITE COMMAND…
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [site, refused, server, ...args] = process.argv.slice(2);
const patience = { timeout: 90_000 };

async function connect(token) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(args.length > 0
    ? new StdioClientTransport({ command: server, args, env: { POSTERN_TOKEN: token } })
    : new StreamableHTTPClientTransport(new URL(server), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }), patience);
  return client;
}

if (process.env.POSTERN_TOKEN) await assert.rejects(connect("a-guess"));
const client = await connect(process.env.POSTERN_TOKEN);
const errors = [];
client.onerror = (error) => errors.push(error);

const call = (name, args) => client.callTool({ name: `browser_${name}`, arguments: args }, undefined, patience);

async function succeed(name, args) {
  const { isError, content } = await call(name, args);
  assert.ok(!isError, content[0].text);
  return content[0].text;
}

async function fail(code, name, args) {
  const { isError, content } = await call(name, args);
  assert.ok(isError, content[0].text);
  assert.equal(JSON.parse(content[0].text).error.code, code, content[0].text);
}

const ref = (snapshot, element) => snapshot.match(new RegExp(`${element}.*?\\[ref=(\\w+)\\]`))?.[1] ?? assert.fail(snapshot);

try {
  assert.ok(client.getInstructions().includes(site));
  const tools = new Map((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  assert.equal(tools.get("browser_snapshot").annotations.readOnlyHint, true);
  assert.equal(tools.get("browser_click").annotations.destructiveHint, true);
  assert.ok(tools.get("browser_navigate").inputSchema.required.includes("url"));

  const form = await succeed("navigate", { url: `${site}/form` });
  assert.match(form, /refused 1 of the page's requests/);
  await succeed("type", { target: ref(form, 'textbox "Name"'), text: "Zoë" });
  const button = { element: "The button", ref: ref(form, 'button "Greet"') }; // as prompts for Playwright MCP have it
  assert.match(await succeed("click", button), /Hello, Zoë/);
  assert.match(await succeed("snapshot"), /Hello, Zoë/);

  const picture = (await call("take_screenshot", {})).content.find((part) => part.type === "image");
  assert.equal(Buffer.from(picture.data, "base64").toString("latin1", 1, 4), "PNG");

  await fail("stale_ref", "click", button);
  await fail("invalid_request", "click", {});
  await fail("url_not_allowed", "navigate", { url: refused });
  await fail("scripts_disabled", "evaluate", { function: "() => 1" });

  await succeed("close");
  assert.match(await succeed("navigate", { url: `${site}/form` }), /button "Greet"/);
  assert.deepEqual(errors, []);
} finally {
  await client.transport?.terminateSession?.();
  await client.close();
}
