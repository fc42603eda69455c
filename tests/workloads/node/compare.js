// Usage: go tool pprof -raw PROFILE | node compare.js CPUPROFILE
// Holds ktally's profile against V8's own of the same run. A function that is in a tenth of the
// stacks of one must be in the other, with the same name, file and first line, and its usual caller.
// From Node.js 24 on, V8's profile leaves out some inlined callers. So the caller that V8 gives may
// be a few frames further up in ktally's stack.
// The shares are only printed: V8 samples by the wall clock, and takes collections out of the stacks.
'use strict';
const fs = require('fs');

const MOST_LEFT_OUT = 2;

const keyOf = (name, file, line) => `${name || '(anonymous)'} ${file.replace('file://', '')}:${line}`;

// These give pairs of a count and a stack, innermost first.
function readTheirs(path) {
  const { nodes, samples } = JSON.parse(fs.readFileSync(path));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  for (const node of nodes) for (const child of node.children ?? []) byId.get(child).parent = node;
  return samples.map((id) => {
    const stack = [];
    for (let node = byId.get(id); node; node = node.parent) {
      const { functionName, url, lineNumber } = node.callFrame;
      if (url) stack.push(keyOf(functionName, url, lineNumber + 1));
    }
    return [1, stack];
  });
}

function readOurs(text) {
  const [samples, locations] = text.split(/^Locations\n|^Mappings\n/m);
  const functions = new Map();
  let current;
  for (const line of locations.split('\n')) {
    const [, id, rest] = /^ *(?:(\d+): \S+ (?:M=\d+ )?)?(.*)/.exec(line);
    const found = /^(.*) (\S+\.[cm]?js|node:\S+?)(?::\d+)+ s=(\d+)/.exec(rest);
    if (id) functions.set(id, (current = []));
    if (found) current.push(keyOf(...found.slice(1)));
  }
  return [...samples.matchAll(/^ *(\d+) +\d+: (.*)/gm)].map(([, count, ids]) => [
    Number(count),
    ids.trim().split(' ').flatMap((id) => functions.get(id)),
  ]);
}

function summarise(stacks) {
  const functions = new Map();
  const total = stacks.reduce((sum, [count, stack]) => sum + (stack.length ? count : 0), 0);
  for (const [count, stack] of stacks) {
    for (const key of new Set(stack)) {
      if (!functions.has(key)) functions.set(key, { share: 0, callers: new Map(), near: new Set() });
      functions.get(key).share += (100 * count) / total;
    }
    stack.slice(0, -1).forEach((key, i) => {
      const { callers, near } = functions.get(key);
      for (const above of stack.slice(i + 1, i + 2 + MOST_LEFT_OUT)) near.add(above);
      callers.set(stack[i + 1], (callers.get(stack[i + 1]) ?? 0) + count);
    });
  }
  return functions;
}

function check(one, other, label, among) {
  const heavy = [...one].filter(([key, { share }]) => share >= 10 && !key.includes(' node:'));
  let worst = 0;
  for (const [key, { share, callers }] of heavy) {
    const [[caller] = []] = [...callers].sort((a, b) => b[1] - a[1]);
    if (!other.has(key) || (caller && !other.get(key)[among].has(caller))) {
      console.log(`# only ${label} has ${key}, called by ${caller}`);
      process.exitCode = 1;
    }
    worst = Math.max(worst, Math.abs(share - (other.get(key)?.share ?? 0)));
  }
  console.log(`# ${label} has ${heavy.length} such functions; shares differ by up to ${worst.toFixed(1)} points`);
  if (heavy.length < 5) process.exitCode = 1;
}

const theirs = summarise(readTheirs(process.argv[2]));
const ours = summarise(readOurs(fs.readFileSync(0, 'utf8')));
check(theirs, ours, 'V8', 'near');
check(ours, theirs, 'ktally', 'callers');
