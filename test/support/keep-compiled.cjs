// Preloaded into each function's thread. The tests make hundreds of cold starts, each of which would compile the same
// bundle again. Node's own compile cache goes by path, and every fleet has its bundles in another folder.
const { existsSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const Module = require("node:module");
const { dirname, join } = require("node:path");
const { constants, Script } = require("node:vm");

/** By then the first invocation has had V8 compile the functions that it calls. */
const WARM_MS = 2000;

const compile = Module.prototype._compile;
Module.prototype._compile = function (source, filename, ...others) {
  const assetHash = /asset\.(\w+)/.exec(filename)?.[1];
  if (!assetHash) return compile.call(this, source, filename, ...others);

  const path = join(process.env.NODE_COMPILE_CACHE, assetHash);
  const cachedData = existsSync(path) ? readFileSync(path) : undefined;
  const importModuleDynamically = constants.USE_MAIN_CONTEXT_DEFAULT_LOADER;
  const script = new Script(Module.wrap(source), { filename, cachedData, importModuleDynamically });
  const keep = () => {
    const draft = `${path}.${crypto.randomUUID()}`;
    writeFileSync(draft, script.createCachedData());
    renameSync(draft, path);
  };
  if (!cachedData) setTimeout(keep, WARM_MS).unref();
  script.runInThisContext()(this.exports, Module.createRequire(filename), this, filename, dirname(filename));
};
