// When its input ends, heats one function and then another, so that the perf map grows while it
// is sampled.
function early(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function late(n) {
  let sum = 1;
  for (let i = 0; i < n; i++) sum = (sum * 37 + i) | 0;
  return sum;
}

console.log('ready');
require('fs').readFileSync(0);

for (const work of [early, late]) {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 200000) work(1000000);
}
