// An Express server on a port of loopback, whose URL it prints. It ends with a request for /end.
'use strict';
const express = require('/usr/share/nodejs/express');

function priceOf(item) {
  return Math.round(item.cents * item.count * 1.19) / 100;
}

function listItems(request, response) {
  const items = Array.from({ length: request.query.count }, (_, id) => ({ id, cents: 199 + id, count: id % 5 }));
  response.json(items.map((item) => ({ ...item, price: priceOf(item), name: `item ${item.id}` })));
}

const app = express();
app.get('/end', (request, response) => response.end(() => process.exit()));
app.get('/', listItems);
const server = app.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
