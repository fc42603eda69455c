<?php
// Calls getppid() once with each kind of damage to its own frames, and once with none. For PHP 8.2.

function words(int $address): FFI\CData
{
    $word = FFI::new('int64_t');
    $word->cdata = $address;
    $pointer = FFI::new('int64_t *[1]');
    FFI::memcpy($pointer, FFI::addr($word), 8);
    $GLOBALS['kept'][] = $pointer;
    return $pointer[0];
}

function damaged(string $damage): void
{
    $engine = FFI::cdef('int64_t executor_globals[62];');
    $address = $engine->executor_globals[61];
    $frame = words($address);
    $function = words($frame[3]);
    [$object, $field, $value] = match ($damage) {
        'none' => [$frame, 6, $frame[6]],
        'callers in a circle' => [$frame, 6, $address],
        'caller nowhere' => [$frame, 6, 1 << 46],
        'function nowhere' => [$frame, 3, 1 << 46],
        'name nowhere' => [$function, 1, 1 << 46],
        'name without end' => [words($function[1]), 2, PHP_INT_MAX],
    };
    $saved = $object[$field];
    $object[$field] = $value;
    posix_getppid();
    $object[$field] = $saved;
}

foreach (['none', 'callers in a circle', 'caller nowhere', 'function nowhere', 'name nowhere',
    'name without end'] as $damage) {
    damaged($damage);
}
