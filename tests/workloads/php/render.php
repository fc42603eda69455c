<?php
// Usage: php render.php MARKDOWN_FILE [HZ]
// Turns the file into HTML for ever, and prints a line each time. With HZ, Excimer samples it.

require 'League/CommonMark/autoload.php';

if (isset($argv[2])) {
    $profiler = new ExcimerProfiler();
    $profiler->setPeriod(1 / (int) $argv[2]);
    $profiler->setFlushCallback(fn (ExcimerLog $log) => $log->formatCollapsed(), 1000);
    $profiler->start();
}
$text = file_get_contents($argv[1]);
while (true) {
    echo strlen((new League\CommonMark\GithubFlavoredMarkdownConverter())->convert($text)), "\n";
}
