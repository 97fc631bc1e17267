import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import iconv from "iconv-lite";
import { describe, expect, it } from "vitest";
import { secretsService } from "#kernel";
import { documentsService } from "#plugins/documents";
import { boot, bootAgent, calls, fakeWeb, says, WEB_TOOLS } from "#testing";
import { buildPdf, show } from "../pdf/test-pdfs.ts";
import { parseAddress } from "./addresses.ts";
import { toMarkdown } from "./markdown.ts";
import { BRAVE_KEY, createSearch } from "./search-providers.ts";
import { echoesQuery } from "./search-tool.ts";

const sends =
  (type, body, status = 200, headers = {}) =>
  (response) =>
    void response.writeHead(status, { ...(type && { "content-type": type }), ...headers }).end(body);
const redirects = (location, status = 302) => sends("", "", status, { location });

/** `pages` maps a path to HTML, or to a function that answers. It may be filled in later. */
async function bootWeb(pages = {}, { answers, config = "" } = {}) {
  const web = await fakeWeb(({ url }, response) => {
    const page = pages[url.pathname] ?? sends("text/plain", "absent", 404);
    return typeof page === "function" ? page(response) : page;
  }, answers);
  let next = () => {};
  const script = ({ messages }) => {
    const call = next(messages.at(-1).role === "tool" ? messages.at(-1).content : undefined);
    return call ? calls(call) : says("Done.");
  };
  const apollia = await bootAgent(script, {
    network: web.network,
    config: web.config + config,
    context: 16384,
  });
  await apollia.call("agent.set", { id: "apollia", field: "access", value: WEB_TOOLS });
  /** `choose` gives the next call from the last result. */
  async function drive(choose) {
    const results = [];
    next = (result) => {
      if (result !== undefined) results.push(result);
      return choose(result);
    };
    await apollia.run({ grant: ["http_fetch"] });
    return results;
  }
  const use = async (tool, input) => (await drive((result) => result === undefined && [tool, input]))[0];
  const site = (path) => web.at("site.example", path);
  return { ...apollia, web, pages, drive, use, site, read: (path) => use("web_read", { url: site(path) }) };
}

it("gives the tools only to an agent that names them, and has none with the network off", async () => {
  const { call } = await boot();
  const { access } = await call("agent.create", { id: "plain", mission: "Help." });
  expect(access.filter((name) => WEB_TOOLS.includes(name))).toEqual([]);
  const offline = await boot({ config: "[features]\nnet = false\n" });
  expect((await offline.call("tool.list")).filter(({ name }) => WEB_TOOLS.includes(name))).toEqual([]);
});

describe("web_read", () => {
  it("gives an article as Markdown with whole links and tables, and a listing whole", async () => {
    const prose = `<p>${"The tide comes in twice a day, and the harbour fills. ".repeat(12)}</p>`.repeat(3);
    const { read, site } = await bootWeb({
      "/a/tides": `<!doctype html><html><head><title>Tides</title><script>track()</script></head><body>
        <nav><a href="/">Home menu</a></nav><article><h2>Times</h2>${prose}<p>See <a href="../moon?a=1&amp;b=2">the moon_phase</a>.</p>
        <table><thead><tr><th>Port</th><th>Height</th></tr></thead><tr><td>Brest</td><td>7 m</td></tr></table></article></body></html>`,
      "/list": "<title>Index</title><ul><li><a href=one>One</a><li>Two</ul><ol start=4><li>Four<li>Five</ol>",
      "/app": "<div id=root></div><script>start()</script>",
    });
    const article = await read("/a/tides");
    expect(article).toMatch(/^# Tides\n\n## Times\n\nThe tide/);
    expect(article).toContain(`[the moon_phase](${site("/moon?a=1&b=2")})`);
    expect(article).toContain("| Port | Height |\n| Brest | 7 m |");
    expect(article).not.toMatch(/Home menu|track/);
    expect(await read("/list")).toBe(`# Index\n\n- [One](${site("/one")})\n- Two\n\n4. Four\n5. Five\n`);
    expect(await read("/app")).toContain("may need JavaScript");
  });

  it("keeps every word of a page in order, however many siblings it has", () => {
    const shapes = ["<p>@</p>", "<b>@</b> ", "@<br>", "<div><i>@</i></div>", "<h2>@</h2>", "@ <!-- c -->"];
    fc.assert(
      fc.property(
        fc.array(fc.constantFrom(...shapes), { minLength: 1, maxLength: 700, size: "max" }),
        (parts) => {
          const html = parts.map((shape, index) => shape.replace("@", `w${index}x`)).join("");
          const words = toMarkdown(html, "https://site.example/").match(/(?<![a-z])w\d+x/g);
          expect(words).toEqual(parts.map((_shape, index) => `w${index}x`));
        },
      ),
      { numRuns: 25, endOnFailure: true },
    );
  });

  it("takes the charset from the mark, the header or the page, and leaves text and JSON as they are", async () => {
    const json = '{ "a_b":  "<b>é</b>" }';
    const { read } = await bootWeb({
      "/header": sends(
        "text/html; charset=ISO-8859-1",
        iconv.encode("<meta charset=utf-8>cœur 5 €", "cp1252"),
      ),
      "/meta": sends("text/html", iconv.encode('<meta charset="shift_jis">東京', "shift_jis")),
      "/mark": sends("text/plain; charset=latin1", "\ufeffété"),
      "/json": sends("application/json", json),
      "/gzip": sends("text/plain", gzipSync("small"), 200, { "content-encoding": "gzip" }),
    });
    const texts = [];
    for (const path of ["/header", "/meta", "/mark", "/json", "/gzip"]) texts.push(await read(path));
    expect(texts).toEqual(["cœur 5 €\n", "東京\n", "été", json, "small"]);
  });

  it("pages through a long page with one request, which says nothing of the part", async () => {
    const text = Array.from({ length: 3000 }, (_, index) => `line ${index}\n`).join("");
    const { drive, site, web } = await bootWeb({ "/long": sends("text/plain", text) });
    const parts = await drive((result) => {
      const offset = result === undefined ? 1 : Number(/offset=(\d+)\.\]$/.exec(result)?.[1]);
      return offset > 0 && ["web_read", { url: site("/long#part"), offset }];
    });
    expect(parts.length).toBeGreaterThan(1);
    expect(parts.map((part) => part.replace(/\[Lines .*\]$/, "")).join("")).toBe(text);
    expect(web.requests.map(({ url }) => url.href)).toEqual([site("/long")]);
  });

  it("reads a PDF whatever its type, and keeps no copy on disk", async () => {
    const pdf = buildPdf([show("First leaf"), show("Second leaf")]);
    const { use, site, home } = await bootWeb({ "/get": sends("application/octet-stream", pdf) });
    const second = await use("web_read", { url: site("/get"), page: 2 });
    expect(second).toContain("Second leaf");
    expect(second).not.toContain("First leaf");
    expect(readdirSync(join(home.root, "web-documents"))).toEqual([]);
  });

  it("fails plainly on an error, a binary, an oversized answer and a silent site", async () => {
    const pages = {
      "/binary": sends("video/mp4", Buffer.from([0, 0, 0, 1, 2, 0, 255, 3, 0, 0, 0, 0, 7])),
      "/inflating": sends("text/plain", gzipSync(Buffer.alloc(65e6)), 200, { "content-encoding": "gzip" }),
      "/large": sends("text/plain", Buffer.alloc(17e6, "a")),
      "/silent": () => {},
    };
    const { read, use, site } = await bootWeb(pages);
    expect(await read("/absent")).toContain("status 404");
    expect(await read("/binary")).toContain("neither text nor a document (video/mp4)");
    expect(await read("/inflating")).toContain("inflates to over 64 MB");
    expect(await use("http_fetch", { url: site("/large") })).toContain("sent more than");
    const hasty = await bootWeb(pages, { config: "timeout_secs = 1\n" });
    expect(await hasty.read("/silent")).toContain("more than 1 s");
  });
});

describe("http_fetch", () => {
  it("sends the request as given, shows any status, and never repeats a POST elsewhere", async () => {
    const { use, site, web } = await bootWeb({
      "/api": sends("text/html", "<b>no</b>", 422),
      "/moved": redirects("/api", 307),
    });
    const request = { url: site("/api"), method: "PUT", headers: { "User-Agent": "mine" }, body: "é" };
    expect(await use("http_fetch", request)).toBe("Status: 422\nContent-Type: text/html\n\n<b>no</b>");
    expect(web.requests).toMatchObject([{ method: "PUT", body: "é", headers: { "user-agent": "mine" } }]);
    expect(await use("http_fetch", { url: site("/moved"), method: "POST" })).toContain("Location: /api");
    expect(web.requests).toHaveLength(2);
  });

  it("refuses headers of the connection, line breaks in a header, and a body on a GET", async () => {
    const { use, site, web } = await bootWeb();
    const names = ["Host", "connection", "Transfer-Encoding", "Content-Length", "Proxy-Authorization", "a b"];
    for (const headers of [...names.map((name) => ({ [name]: "1" })), { note: "a\r\nb: c" }])
      expect(await use("http_fetch", { url: site("/"), headers })).toMatch(/^The header/);
    expect(await use("http_fetch", { url: site("/"), body: "x" })).toContain("has no body");
    expect(web.lookups).toEqual([]);
  });
});

describe("addresses", () => {
  it("takes only http and https without credentials, in a form that parses to itself", () => {
    const refused = ["file:///notes.txt", "ftp://site.example/", "data:,a", "http://a:b@site.example/", "a"];
    expect(refused.filter((text) => parseAddress(text))).toEqual([]);
    fc.assert(
      fc.property(fc.webUrl({ withFragments: true, authoritySettings: { withUserInfo: true } }), (text) => {
        const url = parseAddress(text);
        if (!url) return;
        expect(url.username + url.password + url.hash).toBe("");
        expect(parseAddress(url.href).href).toBe(url.href);
      }),
    );
  });

  it.each(["web_read", "http_fetch"])(
    "keeps %s from what is not public, at first and by redirect",
    async (tool) => {
      // Loopback only, so that even a broken check could reach nothing but this test's own server.
      const answers = {
        "inner.example": ["::ffff:127.0.0.1"],
        "mixed.example": ["127.0.0.1", "::ffff:127.0.0.1"],
      };
      const { use, site, web, pages } = await bootWeb({ "/inside": "inside" }, { answers });
      for (const host of ["inner.example", "mixed.example", "[::ffff:127.0.0.1]", "printer.local", "nas"]) {
        pages["/hop"] = redirects(web.at(host, "/inside"));
        for (const url of [web.at(host, "/inside"), site("/hop")])
          expect(await use(tool, { url })).toContain("is not a public address");
      }
      pages["/hop"] = redirects(web.at("name:word@site.example", "/inside"));
      expect(await use(tool, { url: site("/hop") })).toContain("not followed");
      expect(await use(tool, { url: web.at("name:word@site.example", "/inside") })).toContain("no user name");
      expect(web.requests.filter(({ url }) => url.pathname !== "/hop")).toEqual([]);
      expect(await use(tool, { url: site("/inside") })).toContain("inside");
    },
  );

  it.each(["web_read", "http_fetch"])("binds every hop of %s to the deny rules", async (tool) => {
    const { use, site, web, pages, call } = await bootWeb({ "/one": redirects("/two"), "/end": "arrived" });
    pages["/two"] = redirects(web.at("www.denied.example", "/end"));
    expect(await use(tool, { url: site("/one") })).toMatch(/Redirected to.*denied\.example.*arrived/s);
    await call("permissions.add", { effect: "deny", tool: "web_read", prefix: "denied.example" });
    web.requests.length = 0;
    expect(await use(tool, { url: site("/one") })).toContain("a permission rule denies");
    expect(await use(tool, { url: web.at("denied.example") })).toContain("A permission rule denies");
    expect(web.requests.map(({ url }) => url.pathname)).toEqual(["/one", "/two"]);
  });
});

describe("web_search", () => {
  it("lists SearXNG's results once each, without the denied and the unreadable", async () => {
    const hit = (url, title = "Title") => ({ url, title, content: "An\nexcerpt" });
    const urls = ["https://a.example/#top", "https://a.example/", "https://denied.example/", "magnet:?xt=1"];
    const results = [...urls.map((url) => hit(url)), { url: "https://b.example/", title: null }];
    const { use, call, web, pages } = await bootWeb({ "/search": sends("", JSON.stringify({ results })) });
    const search = () => use("web_search", { query: "a&b=é" });
    await call("permissions.add", { effect: "deny", tool: "web_read", prefix: "denied.example" });
    expect(await search()).toBe("Title\nhttps://a.example/\nAn excerpt\n\nhttps://b.example/");
    expect(Object.fromEntries(web.requests[0].url.searchParams)).toEqual({ q: "a&b=é", format: "json" });

    pages["/search"] = sends("", "Forbidden", 403);
    expect(await search()).toContain("search.formats");
    pages["/search"] = sends("", '{"results":[],"unresponsive_engines":[["bing","timeout"]]}');
    expect(await search()).toContain("engines failed: bing,timeout");
    pages["/search"] = redirects(web.at("site.example"));
    expect(await search()).toContain("status 302");
    expect(web.lookups).toEqual([]);
  });

  it("tells an address made from the query from one that was found", () => {
    const echoes = (url, query) => echoesQuery(new URL(url), query);
    expect(echoes("https://en.example.org/wiki/Tide", "tide")).toBe(false);
    expect(echoes("https://finder.example/?q=high+tide", "High tide")).toBe(true);
    expect(echoes("https://www.bücher.example/x", "see BÜCHER.example/x")).toBe(true);
    fc.assert(fc.property(fc.webUrl({ withQueryParameters: true }), (url) => echoes(url, `open ${url} now`)));
  });

  /** The two providers with fixed addresses get a client that connects nowhere. */
  async function bootProvider() {
    const apollia = await boot();
    const sent = [];
    let reply;
    const request = async (url, options) => {
      sent.push({ url: new URL(url), ...options });
      const read = async (sink) => sink(Buffer.from(reply.body));
      return { url: new URL(url), status: reply.status, header() {}, read };
    };
    const [secrets, documents] = [apollia.get(secretsService), apollia.get(documentsService)];
    const search = createSearch({ egress: { public: { request } }, secrets, documents, settings: {} });
    function answer(body, status = 200) {
      reply = { body, status };
      return search("high tide", AbortSignal.timeout(20_000));
    }
    return { ...apollia, secrets, sent, answer };
  }

  it("reads DuckDuckGo's page, and tells no result from a refusal and from a new layout", async () => {
    const { answer, sent } = await bootProvider();
    const result = (kind, href) =>
      `<div class="result ${kind}"><h2><a class="result__a" href="${href}">Sea &amp; <b>tide</b></a></h2><a class="result__snippet">Twice a day</a></div>`;
    const page = [
      result("result--ad", "https://advert.example/"),
      result("web-result", "//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.example%2F%3Fx%3D1&amp;rut=0"),
      result("web-result", "https://b.example/l/?uddg=other"),
    ];
    expect(await answer(page.join(""))).toEqual(
      ["https://a.example/?x=1", "https://b.example/l/?uddg=other"].map((url) => ({
        url,
        title: "Sea & tide",
        snippet: "Twice a day",
      })),
    );
    expect(sent).toMatchObject([{ method: "POST", body: "q=high+tide&b=" }]);
    expect(await answer('<div class="result result--no-result">None</div>')).toEqual([]);
    await expect(answer('<form id="challenge-form"></form>')).rejects.toThrow("refused the search");
    await expect(answer("", 202)).rejects.toThrow("refused the search");
    await expect(answer("<main>New</main>")).rejects.toThrow("page has changed");
  });

  it("uses Brave while its key is stored, and keeps the key out of every file", async () => {
    const { answer, sent, call, secrets, home } = await bootProvider();
    await call("web.connect", { provider: "brave", key: "key-for-the-test\n" });
    const results = [{ url: "https://a.example/", title: "Sea", description: "Tide" }];
    expect(await answer(JSON.stringify({ type: "search", web: { results } }))).toEqual([
      { url: "https://a.example/", title: "Sea", snippet: "Tide" },
    ]);
    expect(sent[0].headers["x-subscription-token"]).toBe("key-for-the-test");
    expect(sent[0].url.searchParams.get("q")).toBe("high tide");
    expect(await answer('{"type":"search"}')).toEqual([]);
    await expect(answer("{}", 422)).rejects.toThrow("check its key");
    for (const file of readdirSync(home.root, { withFileTypes: true }).filter((entry) => entry.isFile()))
      expect(readFileSync(join(home.root, file.name)).includes("key-for-the-test"), file.name).toBe(false);
    await call("web.disconnect", { provider: "brave" });
    expect(await secrets.get(BRAVE_KEY)).toBeUndefined();
  });
});
