<?php
// Acts, and first appends PHP's own backtrace to the file `expected`: "NAME FILE:LINE;..." from the
// root. A built-in function has only its name. The constant ACTION says what to do.

const SPIN_SECONDS = 0.03;

function cpu_seconds(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

/** $call is an entry of a backtrace, and $file is where the code that it called is. */
function name_of(?array $call, string $file): string
{
    if ($call === null) {
        return '{main}';
    }
    if (isset($call['class'])) {
        return explode("\0", $call['class'])[0] . '::' . $call['function'];
    }
    if (preg_match('/^(include|require)(_once)?$/', $call['function'])) {
        return '{include:' . basename($file) . '}';
    }
    return $call['function'] === 'eval' ? '{eval}' : $call['function'];
}

function write_backtrace(array $calls): void
{
    $frames = [];
    foreach ($calls as $i => $call) {
        $place = isset($call['file']) ? " {$call['file']}:{$call['line']}" : '';
        $frames[] = name_of($calls[$i + 1] ?? null, $call['file'] ?? '') . $place;
    }
    file_put_contents('expected', implode(';', array_reverse($frames)) . "\n", FILE_APPEND);
}

function again(?float &$end): bool
{
    if ($end !== null) {
        return ACTION === 'spin' && cpu_seconds() < $end;
    }
    write_backtrace(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS));
    $end = cpu_seconds() + SPIN_SECONDS;
    return true;
}

function act(): int
{
    [$function, $arguments] = [
        'getppid' => ['posix_getppid', []],
        'sleep' => ['usleep', [20000]],
        'block' => ['sleep', [600]],
        'spin' => ['hash_pbkdf2', ['md5', 'a', 'b', 1000]],
    ][ACTION];
    $end = null;
    while (again($end)) $function(...$arguments); // One line, so that the backtrace has it.
    return 0;
}
