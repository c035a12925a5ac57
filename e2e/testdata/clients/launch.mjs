// usage: node launch.mjs BROWSER SITE MARK LAUNCH_OPTIONS
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [executablePath, site, mark, json] = process.argv.slice(2);
const { args = process.env.CHROME_EXTRA_FLAGS.split(" "), proxy } = JSON.parse(json);
const browser = await chromium.launch({
  executablePath,
  proxy,
  args: [...args, "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"],
});
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(90_000);
  const [pixel] = await Promise.all([page.waitForRequest("**/pixel"), page.goto(`${site}/page/?${mark}`)]);
  assert.equal(await page.title(), "A page");
  assert.notEqual((await pixel.response())?.status(), 200);

  const echo = await page.evaluate(() => new Promise((resolve, reject) => {
    const socket = new WebSocket("/socket");
    socket.onopen = () => socket.send("ping");
    socket.onmessage = (event) => resolve(event.data);
    socket.onerror = () => reject(new Error("the WebSocket failed"));
  }));
  assert.equal(echo, "ping");

  assert.equal((await page.goto(`${site}/away`)).status(), 403);
  assert.match(await page.innerText("body"), /url_not_allowed/);
} finally {
  await browser.close();
}
