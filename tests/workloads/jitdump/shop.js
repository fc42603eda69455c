// Makes functions, calls each once, and has them collected, so that later ones get their addresses.
// A function's name says which of two others it calls. Needs --always-sparkplug and --expose-gc.
globalThis.in_even = function in_even() {
  return process.ppid;
};

globalThis.in_odd = function in_odd() {
  return process.ppid;
};

// While a file lags, ktally rounds the times of samples to 17 ms, or to a 32nd of the lag.
function letTimePass() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20 + performance.now() / 30);
}

// The first call compiles the function.
function make(turn) {
  const parity = turn % 2 ? 'odd' : 'even';
  const source = `return function ${parity}_${turn}(armed) { return armed && in_${parity}() + 1; }`;
  const made = new Function(source)();
  made(false);
  return made;
}

function round(first) {
  const functions = Array.from({ length: 25 }, (_, i) => make(first + i));
  letTimePass();
  for (const made of functions) made(true);
  letTimePass();
}

for (let first = 0; first < 100; first += 25) {
  round(first);
  gc();
}
