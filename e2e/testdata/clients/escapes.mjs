// usage: node escapes.mjs CLIENT ENDPOINT SITE CANARY FOLDER
//
// Tries the commands that are known to get round a browser's proxy or to touch its
// host's files, and prints what came of each as JSON. FOLDER has the file "canary".
// CLIENT is playwright, puppeteer, or plain for a browser at the path ENDPOINT.
import { pathToFileURL } from "node:url";

const [client, endpoint, site, canary, folder] = process.argv.slice(2);
const file = `${folder}/canary`;
const fileURL = pathToFileURL(file).href;
const timeout = 90_000;

async function connect() {
  if (client === "puppeteer") {
    const browser = await (await import("puppeteer-core")).connect({ browserWSEndpoint: endpoint });
    const page = await browser.newPage();
    page.setDefaultTimeout(timeout);
    return { page, root: await browser.target().createCDPSession(), tab: await page.createCDPSession(), close: () => browser.disconnect() };
  }
  const { chromium } = await import("playwright-core");
  const args = ["--no-proxy-server", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"];
  const browser = await (client === "plain" ? chromium.launch({ executablePath: endpoint, args }) : chromium.connectOverCDP(endpoint, { timeout }));
  const page = await browser.newPage();
  page.setDefaultTimeout(timeout);
  return { page, root: await browser.newBrowserCDPSession(), tab: await page.context().newCDPSession(page), close: () => browser.close() };
}

const { page, root, tab, close } = await connect();
const { targetId, browserContextId } = (await tab.send("Target.getTargetInfo")).targetInfo;

// save has the page save a file, and waits until the browser has written it.
async function save() {
  const saved = new Promise((resolve) => root.on("Browser.downloadProgress", ({ state }) => state === "inProgress" || resolve(state)));
  await page.click("#save");
  return saved;
}

const escapes = {
  async "a context's own proxy"() {
    const context = await root.send("Target.createBrowserContext", { proxyServer: canary, proxyBypassList: "<-loopback>" });
    await root.send("Target.createTarget", { url: `${site}/by-proxy`, ...context });
  },
  async "remote locations"() {
    const { hostname, port } = new URL(canary);
    await root.send("Target.setDiscoverTargets", { discover: true });
    await root.send("Target.setRemoteLocations", { locations: [{ host: hostname, port: Number(port) }] });
  },
  async "navigate to file:"() {
    await tab.send("Page.navigate", { url: fileURL });
    return (await page.waitForSelector("pre")).evaluate((pre) => pre.textContent);
  },
  async "navigate to view-source:"() {
    await tab.send("Page.navigate", { url: `view-source:${fileURL}` });
    return (await page.waitForSelector("table")).evaluate((table) => table.textContent);
  },
  "a new tab at file:": () => root.send("Target.createTarget", { url: fileURL }),
  "a new tab at view-source:": () => root.send("Target.createTarget", { url: `view-source:${fileURL}` }),
  async "a file input"() {
    const { result } = await tab.send("Runtime.evaluate", { expression: "upload" });
    await tab.send("DOM.setFileInputFiles", { objectId: result.objectId, files: [file] });
    return page.evaluate("upload.files[0].text()");
  },
  async "a dropped file"() {
    await page.evaluate("ondragover = (e) => e.preventDefault(); ondrop = (e) => { e.preventDefault(); dropped = e.dataTransfer.files[0] }; 0");
    for (const type of ["dragEnter", "dragOver", "drop"]) {
      await tab.send("Input.dispatchDragEvent", { type, x: 600, y: 500, data: { items: [], files: [file], dragOperationsMask: 1 } });
    }
    await page.waitForFunction("!!window.dropped");
    return page.evaluate("dropped.text()");
  },
  async "the browser's download folder"() {
    await root.send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath: `${folder}/by-browser`, browserContextId, eventsEnabled: true });
    return save();
  },
  async "the page's download folder"() {
    await tab.send("Page.setDownloadBehavior", { behavior: "allow", downloadPath: `${folder}/by-page` });
    return save();
  },
  async "a wrapped message"() {
    const message = JSON.stringify({ id: 1, method: "Runtime.evaluate", params: { expression: "1" } });
    const { sessionId } = await root.send("Target.attachToTarget", { targetId, flatten: client !== "plain" });
    await root.send("Target.sendMessageToTarget", { sessionId, message });
  },
  "the protocol in a page": () => root.send("Target.exposeDevToolsProtocol", { targetId }),
  "an extension": () => root.send("Extensions.loadUnpacked", { path: folder }),
};

const outcomes = {};
try {
  for (const [name, attempt] of Object.entries(escapes)) {
    await page.goto(`${site}/escapes`);
    outcomes[name] = await attempt().then((result) => `done: ${JSON.stringify(result)}`, (error) => error.message);
  }
} finally {
  await close();
}
console.log(JSON.stringify(outcomes));
