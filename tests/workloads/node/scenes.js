// Usage: node --allow-natives-syntax --expose-gc scenes.js call|spin|nap|sleep SCENE...
// Plays each scene, as tests/e2e/script.bash describes, and then says "done" and stays.
'use strict';
const fs = require('fs');
const threads = require('worker_threads');
const vm = require('vm');

const [action, ...chosen] = threads.workerData ?? process.argv.slice(2);
let rehearsing = false;

Error.stackTraceLimit = Infinity;

function note() {
  const holder = {};
  Error.prepareStackTrace = (_, sites) => sites;
  Error.captureStackTrace(holder, note);
  const frames = holder.stack.filter((site) => !site.isAsync() && /\.m?js$/.test(site.getFileName()));
  Error.prepareStackTrace = undefined;
  fs.appendFileSync('expected', frames.reverse().map(describe).join(';') + '\n');
}

function describe(site) {
  const name = site.getFunctionName() ?? '(anonymous)';
  const file = decodeURI(site.getFileName().replace('file://', ''));
  return `${name === 'relayed' ? 'relay;' : ''}${name} ${file}:${site.getLineNumber()}`;
}

// These are all native, so that act() is the innermost function.
const wait = (ms) => Atomics.wait.bind(null, new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const perform = {
  call: Reflect.get.bind(null, process, 'ppid'),
  spin: JSON.parse.bind(null, action === 'spin' && `[${'1e-1,'.repeat(2e6)}0]`),
  nap: wait(20),
  sleep: wait(Infinity),
}[action];

// All that is sampled is on one line.
function act() {
  if (rehearsing) return 1;
  note(); perform();
  return 1;
}
%NeverOptimizeFunction(act);

// Makes outer(), with two calls that can be inlined, anew for each tier.
function makeChain(tier, leaf) {
  const source = `
    function inner(x) {
      return x +
        leaf(x);
    }
    function middle(x) {
      if (x > 1)
        return inner(x) + 100000;
      return inner(x + 1);
    }
    function outer(x) {
      const first = middle(x);
      return first + middle(x + 1);
    }
    return [outer, middle, inner];`;
  return vm.compileFunction(source, ['leaf'], { filename: `/${tier}.js` })(leaf);
}

function rehearse(functions) {
  rehearsing = true;
  for (const f of functions) %PrepareFunctionForOptimization(f);
  for (let i = 0; i < 20; i++) functions[0](i % 3);
  rehearsing = false;
}

// Fails if V8 has not compiled the function as the scene needs.
function insist(fact) {
  if (!fact) throw new Error('the function is not in its tier');
}

const compile = {
  maglev: (f) => %OptimizeMaglevOnNextCall(f),
  turbofan: (f) => %OptimizeFunctionOnNextCall(f),
};
const isInTier = {
  maglev: (f) => %ActiveTierIsMaglev(f),
  turbofan: (f) => %ActiveTierIsTurbofan(f),
};
const optimisers = process.config.variables.v8_enable_maglev && process.versions.v8 > '13' ? ['maglev', 'turbofan'] : ['turbofan'];

function optimisedChain(tier, name, leaf) {
  const chain = makeChain(name, leaf);
  rehearse(chain);
  compile[tier](chain[0]);
  rehearsing = true;
  chain[0](1);
  rehearsing = false;
  insist(isInTier[tier](chain[0]));
  return chain[0];
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : act();
}

// Each has its own name and line, but the same size.
function makeNumbered(number) {
  const id = String(number).padStart(3, '0');
  const source = `${'\n'.repeat(number % 7)}${' '.repeat(7 - number % 7)}(function made${id}(act) { return act() + 1; })`;
  return vm.runInThisContext(source, { filename: `/made${id}.js` });
}

const scenes = {
  ignition() {
    makeChain('ignition', act)[0](1);
  },

  sparkplug() {
    const chain = makeChain('sparkplug', act);
    for (const f of chain) %CompileBaseline(f);
    chain[0](1);
  },

  optimised() {
    for (const tier of optimisers) optimisedChain(tier, tier, act)(1);
  },

  // The code is given up while it is on the stack.
  deoptimised() {
    for (const tier of optimisers) {
      const outer = optimisedChain(tier, `former-${tier}`, giveUp);
      function giveUp() {
        if (!rehearsing) %DeoptimizeFunction(outer);
        return act();
      }
      %NeverOptimizeFunction(giveUp);
      outer(1);
    }
  },

  // The loop runs code that is not its function's.
  loop() {
    function step() {
      return act();
    }
    function repeat() {
      for (let i = 0; i < 100; i++) {
        rehearsing = i < 98;
        if (i === 50) %OptimizeOsr();
        step();
      }
    }
    %PrepareFunctionForOptimization(step);
    %PrepareFunctionForOptimization(repeat);
    repeat();
  },

  builtins() {
    class Cart {
      constructor() {
        [1].map(function mapped() { return act(); });
      }
      price() {
        'a'.replace(/a/, function replaced() { return act(); });
        JSON.stringify({ toJSON() { return act(); } });
      }
    }
    function* produce() {
      yield act();
    }
    new Cart().price();
    [...produce()];
    [2, 1].sort(() => act());
    Reflect.apply(function applied() { return act(); }.bind(null), null, []);
  },

  async promises() {
    await null;
    act();
    await new Promise((resolve) => setTimeout(function later() { resolve(act()); }));
  },

  callback() {
    const relay = require(`${process.cwd()}/relay.node`);
    relay(function relayed() {
      relay(function relayed() { act(); });
    });
  },

  // The module exports a function that calls its one import.
  wasm() {
    const bytes = '0061736d01000000010401600000020701016101620000030201000705010163 00010a0601040010000b';
    const module = new WebAssembly.Module(Buffer.from(bytes.replace(' ', ''), 'hex'));
    new WebAssembly.Instance(module, { a: { b: function imported() { act(); } } }).exports.c();
  },

  async names() {
    const locals = Array.from({ length: 80 }, (_, i) => `v${i}`);
    const source = `// \r\n\r\u2028\u2029\n(function größe(act) {\r\n  (function 価格𠮷() {\n
      (function crowded() { let ${locals}; (() => [${locals}]); act(); })();\n })();\n})`;
    vm.runInThisContext(source, { filename: '/größe/価格.js', lineOffset: 10 })(act);
    fs.writeFileSync('a-é.mjs', 'export function exported(act) {\n  act();\n}\nglobalThis.act();\n');
    globalThis.act = act;
    (await import(`${process.cwd()}/a-é.mjs`)).exported(act);
  },

  async workers() {
    const start = () => new Promise((resolve) => {
      const worker = new threads.Worker(__filename, { workerData: [action, 'ignition', 'optimised'] });
      worker.once('message', resolve);
    });
    await Promise.all([start(), start()]);
  },

  sleepers() {
    new threads.Worker(__filename, { workerData: [action, 'optimised'] }).once('online', function online() {
      scenes.callback();
    });
  },

  deep() {
    descend(900);
  },

  tooDeep() {
    descend(3000);
  },

  // Functions are freed, moved and made again. The last round leaves them where they are.
  remade() {
    const kept = [];
    for (let i = 0; i < 60; i++) {
      const made = makeNumbered(i);
      made(act);
      if (i % 10 === 0) kept.push(made);
      if (i % 5 === 0) gc();
    }
    for (const made of kept) %DebugPrint(made);
    for (let i = 0; i < 3; i++) gc();
    for (const made of kept) %DebugPrint(made);
    (function lastRound() {
      for (const made of kept) made(act);
    })();
  },
};

async function play() {
  for (const name of chosen) await scenes[name]();
  if (threads.isMainThread) fs.writeSync(1, 'done\n');
  else threads.parentPort.postMessage('done');
  setInterval(() => {}, 1e6);
}

if (threads.isMainThread) {
  process.on('SIGTERM', () => process.exit()); // the first process of a container would ignore it
  fs.writeSync(1, 'ready\n');
  fs.readFileSync(0);
}
setImmediate(play);
