// Usage: node busy.js SECONDS
// Spends so much CPU time in a few small functions, which V8 optimises as it sees fit.
'use strict';

function mix(x) {
  return (x * 31 + 7) % 1000003;
}

function hash(text) {
  let sum = 0;
  for (let i = 0; i < text.length; i++) sum = mix(sum + text.charCodeAt(i));
  return sum;
}

function settle(order) {
  return hash(JSON.stringify(order));
}

function serve(count) {
  return Array.from({ length: count }, function order(_, id) { return settle({ id, note: `order ${id}` }); });
}

function main() {
  while (process.cpuUsage().user < process.argv[2] * 1e6) serve(1000);
}

main();
