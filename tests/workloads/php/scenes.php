<?php
// Usage: php scenes.php ACTION SCENE...
// Says "ready", and when its standard input ends, acts beneath many kinds of stack. See act.php.

namespace Shop;

define('ACTION', $argv[1]);
require __DIR__ . '/act.php';

trait Priced
{
    public function price(): int
    {
        return act();
    }
}

class Cart
{
    use Priced;

    public static function open(): self
    {
        act();
        return new self();
    }

    public function total(): void
    {
        $add = function (int ...$amounts): void {
            $this->price();
        };
        $add(
            1,
            2
        );
    }

    public function __call(string $name, array $arguments): int
    {
        return act();
    }

    public function __get(string $name): int
    {
        return act();
    }
}

class Basket extends Cart
{
}

class Receipt
{
    public function __destruct()
    {
        act();
    }
}

function refuse(): void
{
    throw new \RuntimeException();
}

function methods(): void
{
    Cart::open();
    $basket = new Basket();
    $basket->total();
    $basket->discount();
    echo $basket->weight ? 'heavy' : '';
    (new class {
        public function ship(): void
        {
            act();
        }
    })->ship();
    try {
        // The receipt is destroyed while this frame handles the exception.
        echo count([new Receipt(), refuse()]);
    } catch (\RuntimeException $error) {
        act();
    }
}

function produce(): \Generator
{
    act();
    yield 1;
    act();
}

function relay_items(): \Generator
{
    yield from produce();
}

function delegate(): \Generator
{
    yield from relay_items();
}

function generators(): void
{
    foreach (produce() as $item) {
    }
    foreach (delegate() as $item) {
    }
    relay_items()->current();
}

function callbacks(): void
{
    array_map(function (int $item): void {
        $pair = [1, 2];
        usort($pair, fn (int $a, int $b): int => act());
    }, [1]);
}

function in_fiber(): void
{
    act();
    \Fiber::suspend();
    callbacks();
}

function fibers(): void
{
    $fiber = new \Fiber('Shop\in_fiber');
    $fiber->start();
    array_map(fn () => $fiber->resume(), [1]);
}

function run_file(string $name, string $code): void
{
    file_put_contents($name, "<?php $code");
    include getcwd() . "/$name";
}

function names(): void
{
    run_file('crème.php', 'function café() { act(); } café();');
    run_file('проект.php', 'class 店 { static function 計算() { act(); } } 店::計算();');
    run_file('far.php', 'function _ZN3not7mangledEv() {' . str_repeat("\n", 70000) . 'act(); }
        _ZN3not7mangledEv();');
}

/** Each piece of code is freed when it has run, and the next is made where it was. */
function remade(): void
{
    for ($turn = 10; $turn < 30; $turn++) {
        eval(str_repeat("\n", $turn) . 'act();');
    }
    for ($turn = 10; $turn < 30; $turn++) {
        run_file("job_$turn.php", '(function () { act(); })();');
    }
}

function descend(int $levels): void
{
    $levels ? descend($levels - 1) : act();
}

function deep(): void
{
    descend(996); // With {main}, deep and act, that makes 1,000 frames.
}

function too_deep(): void
{
    descend(2000);
}

function forks(): void
{
    for ($turn = 0; $turn < 3; $turn++) {
        if (!pcntl_fork()) {
            exit(act());
        }
        pcntl_wait($status);
    }
}

echo "ready\n";
file_get_contents('php://stdin');
foreach (array_slice($argv, 2) as $scene) {
    ("Shop\\$scene")();
}
