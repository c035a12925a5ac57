// usage: node playwright.mjs ENDPOINT SITE REFUSED_SITE
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [endpoint, site, refused] = process.argv.slice(2);
const timeout = 90_000;
const headers = endpoint.startsWith("http") ? { Authorization: `Bearer ${process.env.POSTERN_TOKEN}` } : {};
const browser = await chromium.connectOverCDP(endpoint, { headers, timeout });
try {
  for (const context of [browser.contexts()[0], await browser.newContext({ locale: "fr-FR", viewport: { width: 800, height: 600 } })]) {
    context.setDefaultTimeout(timeout);
    const page = context.pages()[0] ?? await context.newPage();
    await page.goto(`${site}/form`);
    await page.frameLocator("iframe").getByText("In a frame").click();

    const [popup] = await Promise.all([page.waitForEvent("popup"), page.getByRole("link", { name: "Open" }).click()]);
    await popup.getByText("In a frame").waitFor();
    await popup.close();

    const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Save" }).click()]);
    assert.equal(await download.failure(), null);

    page.once("dialog", (dialog) => dialog.accept("an answer"));
    assert.equal(await page.evaluate(() => prompt("A question")), "an answer");

    await page.route("**/mocked", (route) => route.fulfill({ body: "a mock" }));
    assert.equal(await page.evaluate(async () => (await fetch("/mocked")).text()), "a mock");

    await page.getByLabel("Name").fill("Zoë");
    await page.getByRole("button", { name: "Greet" }).click();
    await page.getByRole("heading", { name: "Hello, Zoë" }).waitFor();
    assert.deepEqual((await context.cookies()).map((cookie) => cookie.name), ["greeted"]);
    assert.equal((await page.screenshot()).toString("latin1", 1, 4), "PNG");

    assert.equal((await page.goto(refused)).status(), 403);
    await page.getByText("url_not_allowed").waitFor();
  }
} finally {
  await browser.close();
}
