// Makes up orders, passes them through JSON, and sums them up. The seed decides the data.
var WORDS = "bolt nut washer screw hinge bracket spring rivet clamp pin".split(" ");
var state;

function random(limit) {
	state = (state * 48271) % 2147483647;
	return state % limit;
}

function Order(id) {
	this.id = id;
	this.customer = "c" + random(200) + "@shop" + random(9) + ".example";
	this.items = [];
	for (var left = 1 + random(6); left > 0; left--)
		this.items.push({ name: WORDS[random(10)] + "-" + random(40), count: 1 + random(9), cents: random(5000) });
}

function price(order) {
	return order.items.reduce(function (sum, item) { return sum + item.count * item.cents; }, 0);
}

function distance(a, b) {
	var row = [], i, j, corner, next;

	for (j = 0; j <= b.length; j++)
		row[j] = j;
	for (i = 1; i <= a.length; i++) {
		corner = row[0]++;
		for (j = 1; j <= b.length; j++) {
			next = Math.min(row[j] + 1, row[j - 1] + 1, corner + (a[i - 1] === b[j - 1] ? 0 : 1));
			corner = row[j];
			row[j] = next;
		}
	}
	return row[b.length];
}

function round() {
	var orders = [], shops = {}, sum = 0;

	while (orders.length < 300)
		orders.push(new Order(orders.length));
	orders = JSON.parse(JSON.stringify(orders));
	orders.sort(function (a, b) { return price(b) - price(a) || a.id - b.id; });
	orders.forEach(function (order) {
		var shop = /@(\w+)\./.exec(order.customer)[1];

		shops[shop] = (shops[shop] || 0) + price(order);
		sum += distance(order.items[0].name, WORDS[order.id % 10]);
	});
	return sum + shops.shop0;
}

function main(seed, rounds) {
	var sum = 0;

	state = Number(seed);
	while (rounds-- > 0)
		sum += round();
	return sum;
}
