// Encrypts with AES-GCM for half a second of CPU time.
const crypto = require('crypto');

const data = Buffer.alloc(1 << 16);
while (process.cpuUsage().user < 500000) {
	const cipher = crypto.createCipheriv('aes-128-gcm', Buffer.alloc(16), Buffer.alloc(12));
	for (let i = 0; i < 100; i++) cipher.update(data);
	cipher.final();
}
