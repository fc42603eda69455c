# Folded stacks, `count` distinct ones of 20 to 60 frames, that part early and share little.
BEGIN {
	srand(1)
	for (i = 0; i < count; i++) {
		line = "main"
		depth = 18 + int(rand() * 41)
		for (level = 0; level < depth; level++)
			line = line ";module" level % 7 "::function_" int(rand() ^ 3 * (level < 4 ? 6 : 3000))
		print line ";leaf_" i, 1 + int(rand() ^ 4 * 20)
	}
}
