// Usage: node compile.js [ROUNDS]
// The TypeScript compiler checks the declarations of its own library, again and again. Prints a line
// after each round.
'use strict';
const ts = require('/usr/share/nodejs/typescript');

function compile() {
  const program = ts.createProgram(['/usr/share/nodejs/typescript/lib/typescript.d.ts'], {
    lib: ['lib.es2020.d.ts'],
    types: [],
    strict: true,
  });
  return ts.getPreEmitDiagnostics(program).length;
}

for (let round = 0; round < (process.argv[2] ?? Infinity); round++) {
  require('fs').writeSync(1, `${compile()} errors\n`);
}
