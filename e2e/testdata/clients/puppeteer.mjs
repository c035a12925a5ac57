// usage: node puppeteer.mjs ENDPOINT SITE REFUSED_SITE
import assert from "node:assert/strict";
import puppeteer from "puppeteer-core";

const [endpoint, site, refused] = process.argv.slice(2);
const browser = await puppeteer.connect({ browserWSEndpoint: await socketOf(endpoint) });

// Puppeteer's browserURL drops the query, and sends no header, so it can give no token.
async function socketOf(url) {
  if (url.startsWith("ws")) return url;
  const version = await fetch(`${url}/json/version`, { headers: { Authorization: `Bearer ${process.env.POSTERN_TOKEN}` } });
  return (await version.json()).webSocketDebuggerUrl;
}

try {
  for (const context of [browser.defaultBrowserContext(), await browser.createBrowserContext()]) {
    const page = await context.newPage();
    page.setDefaultTimeout(90_000);
    await page.goto(`${site}/form`);
    const frame = await page.waitForFrame((frame) => frame.url().endsWith("/frame"));
    await frame.waitForSelector("::-p-text(In a frame)");

    page.once("dialog", (dialog) => dialog.accept("an answer"));
    assert.equal(await page.evaluate(() => prompt("A question")), "an answer");

    await page.setRequestInterception(true);
    page.on("request", (request) => request.url().endsWith("/mocked") ? request.respond({ body: "a mock" }) : request.continue());
    assert.equal(await page.evaluate(async () => (await fetch("/mocked")).text()), "a mock");

    await page.locator("::-p-aria(Name[role=\"textbox\"])").fill("Zoë");
    await Promise.all([page.waitForNavigation(), page.click("form button")]);
    assert.equal(await page.$eval("h1", (heading) => heading.textContent), "Hello, Zoë");
    assert.deepEqual((await context.cookies()).map((cookie) => cookie.name), ["greeted"]);
    assert.equal(Buffer.from(await page.screenshot()).toString("latin1", 1, 4), "PNG");

    assert.equal((await page.goto(refused)).status(), 403);
    assert.match(await page.content(), /url_not_allowed/);
  }
} finally {
  await browser.disconnect();
}
