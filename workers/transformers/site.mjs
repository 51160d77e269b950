// The loopback server that a host takes its jobs, its code and the model from. Every path starts
// with a secret, so that no other page or user can read files or hand in results.
import { randomBytes, timingSafeEqual } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";

/**
 * @typedef {import("./protocol.mjs").Message} Message
 * @typedef {import("node:http").IncomingMessage} Request
 * @typedef {import("node:http").ServerResponse} Response
 */

const LONGEST_POST = 1 << 20;
const PAGE = fileURLToPath(new URL("page", import.meta.url));

/** @type {Record<string, string>} */
const TYPES = {
  ".html": "text/html",
  ".mjs": "text/javascript",
  ".js": "text/javascript",
  ".wasm": "application/wasm",
  ".json": "application/json",
};

// Isolation is what lets WebAssembly use threads.
const HEADERS = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Cache-Control": "no-store",
  "Referrer-Policy": "no-referrer",
};

/** Emits `joined`, `left`, `activity`, `stage` and `result`. */
export class Site extends EventEmitter {
  #secret = Buffer.from(randomBytes(16).toString("hex"));
  #server = createServer((request, response) =>
    this.#route(request, response).catch(() => response.destroy()),
  );
  /** @type {Response | null} */
  #jobs = null;
  #transfers = 0;
  #busySince = 0;

  /** Of the model's and the runtime's files: their bytes, and the time that any was under way. */
  sent = { bytes: 0, ms: 0 };

  /**
   * @param {string} modules
   * @param {(repository: string, path: string) => Promise<string | null>} findModelFile
   */
  constructor(modules, findModelFile) {
    super();
    this.modules = modules;
    this.findModelFile = findModelFile;
  }

  /** Returns the page's address. */
  async open() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (this.#server.address());
    return `http://127.0.0.1:${port}/${this.#secret}/`;
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  get joined() {
    return this.#jobs !== null;
  }

  /** @param {Message} job */
  give(job) {
    this.#jobs?.write(`${JSON.stringify(job)}\n`);
  }

  /**
   * @param {Request} request
   * @param {Response} response
   */
  async #route(request, response) {
    const [secret, area, ...rest] = new URL(request.url ?? "", "http://site").pathname
      .slice(1)
      .split("/")
      .map(decodeURIComponent);
    const given = Buffer.from(secret);
    if (given.length !== this.#secret.length || !timingSafeEqual(given, this.#secret)) {
      response.writeHead(403).end();
      return;
    }
    this.emit("activity");
    if (area === "jobs") {
      this.#join(response);
    } else if (request.method === "POST" && ["stage", "result"].includes(area)) {
      this.emit(area, await readJson(request));
      response.writeHead(204, HEADERS).end();
    } else {
      const safe = [area ?? "", ...rest].every((part) => !/[/\\\0]|^\.\.$/.test(part));
      await this.#sendFile(
        safe ? await this.#locate(area, rest) : null,
        ["models", "runtime"].includes(area),
        request,
        response,
      );
    }
  }

  /**
   * The jobs come as one long reply, so its end shows that the tab has gone.
   * @param {Response} response
   */
  #join(response) {
    if (this.#jobs) {
      response.writeHead(409, HEADERS).end();
      return;
    }
    this.#jobs = response.writeHead(200, {
      ...HEADERS,
      "Content-Type": "application/x-ndjson",
      "X-Content-Type-Options": "nosniff",
    });
    response.flushHeaders();
    response.on("close", () => {
      this.#jobs = null;
      this.emit("left");
    });
    this.emit("joined");
  }

  /**
   * @param {string} area
   * @param {string[]} rest
   */
  async #locate(area, rest) {
    switch (area) {
      case "models":
        return this.findModelFile(rest.slice(0, 2).join("/"), rest.slice(2).join("/"));
      case "runtime":
        return join(this.modules, "onnxruntime-web/dist", ...rest);
      case "transformers.js":
        return join(this.modules, "@huggingface/transformers/dist/transformers.min.js");
      default:
        return join(PAGE, area || "index.html");
    }
  }

  /**
   * @param {string | null} path
   * @param {boolean} counts
   * @param {Request} request
   * @param {Response} response
   */
  async #sendFile(path, counts, request, response) {
    const status = path ? await stat(path).catch(() => null) : null;
    if (!path || !status?.isFile()) {
      response.writeHead(404, HEADERS).end();
      return;
    }
    // transformers.js asks for the first byte to learn a file's size.
    const peeks = request.headers.range === "bytes=0-0" && status.size > 0;
    const length = peeks ? 1 : status.size;
    response.writeHead(peeks ? 206 : 200, {
      ...HEADERS,
      ...(peeks && { "Content-Range": `bytes 0-0/${status.size}` }),
      "Content-Type":
        TYPES[extname(new URL(request.url ?? "", "http://site").pathname) || ".html"] ??
        "application/octet-stream",
      "Content-Length": length,
    });
    if (counts && this.#transfers++ === 0) {
      this.#busySince = performance.now();
    }
    try {
      const file = createReadStream(path, { highWaterMark: 1 << 20, end: peeks ? 0 : Infinity });
      await pipeline(
        file.on("data", () => this.emit("activity")),
        response,
      );
    } finally {
      this.sent.bytes += counts ? length : 0;
      this.sent.ms += counts && --this.#transfers === 0 ? performance.now() - this.#busySince : 0;
    }
  }
}

/** @param {Request} request */
async function readJson(request) {
  let text = "";
  for await (const part of request.setEncoding("utf8")) {
    text += part;
    if (text.length > LONGEST_POST) {
      throw new Error("too long");
    }
  }
  return JSON.parse(text);
}
