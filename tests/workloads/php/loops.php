<?php
// Usage: php loops.php SECONDS
// Computes for so much CPU time, in loops that call nothing built in. A JIT compiles all of them.

function mix(int $value): int
{
    return ($value * 31 + 7) % 65521;
}

function count_up(int $turns): int
{
    $sum = mix($turns);
    for ($i = 0; $i < $turns; $i++) $sum = ($sum * 33 + $i) % 65521; // the hot line
    return $sum;
}

function call_often(int $turns): int
{
    for ($sum = $i = 0; $i < $turns; $i++) $sum = mix($sum);
    return $sum;
}

function generate(float $seconds): void
{
    $end = null;
    do {
        count_up(100000);
        array_map('call_often', [30000]);
        $usage = getrusage();
        $now = $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
            + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
        $end ??= $now + $seconds;
    } while ($now < $end);
}

generate((float) $argv[1]);
