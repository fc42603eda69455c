# Usage: perl scenes.pl ACTION SCENE...
# Says "ready", and when its standard input ends, acts beneath many kinds of stack. Before each
# action it appends what caller() says to the file `expected`: "NAME FILE:LINE;..." from the root.
use strict;
use warnings;
use utf8;
use feature 'lexical_subs';
no warnings 'recursion';

my ($action, @scenes) = @ARGV;
my $text = 'a' x 100_000;
my $in_main_program = 1;

sub write_backtrace {
    my (@calls, @frames);
    while (my @call = caller 1 + @calls) { push @calls, \@call }
    my ($file, $line) = @{ shift @calls }[1, 2];
    for my $call (@calls) {
        my ($name, $code, $is_require) = @$call[3, 6, 7];
        next if $name eq '(eval)' && !defined $code;    # eval { } is only a block
        $name = "(require $code)" if $is_require;
        utf8::encode($name);
        unshift @frames, "$name $file:$line";
        ($file, $line) = @$call[1, 2];
    }
    unshift @frames, "(main) $file:$line" if $in_main_program;
    open my $out, '>>', 'expected' or die $!;
    syswrite $out, join(';', @frames) . "\n";
}

# CPU time comes in hundredths of a second, so this spins for three or four of them.
sub again {
    my ($end) = @_;
    my ($user, $system) = times;
    return $action eq 'spin' && $user + $system < $$end if $$end;
    write_backtrace();
    return $$end = $user + $system + 0.035;
}

sub act {
    my ($end, $wait) = (0, { sleep => 0.02, block => 600 }->{$action});
    # One line, so that the backtrace has it.
    $end += 0 * ($wait ? select undef, undef, undef, $wait : $action eq 'spin' ? $text =~ tr/ab// : getppid) while again(\$end);
    return 0;
}

package Shop::Cart {
    use overload '+' => sub { main::act() }, fallback => 1;

    sub new { return bless {}, shift }

    sub total {
        my $add = sub { main::act() };
        for my $item (1) {
            eval {
                my $unused;
                $add->();
            };
        }
    }

    sub TIESCALAR { return bless [], shift }

    # Beneath a call from C, an eval makes Perl start a second loop for the same sub.
    sub FETCH {
        eval { main::act() };
        return Shop::Cart->new + 1;
    }

    sub AUTOLOAD { main::act() }
    sub DESTROY { }
}

package Shop::Receipt {
    sub DESTROY { main::act() }
}

sub jump { goto &Shop::Cart::total }

sub methods {
    my $cart = Shop::Cart->new;
    $cart->total;
    $cart->discount;
    jump();
    my sub lexical { act() }
    lexical();
    bless [], 'Shop::Receipt';
    # Closures that share their code, and so their statements.
    my $chain = \&act;
    $chain = do { my $next = $chain; sub { $next->() } } for 1 .. 3;
    $chain->();
}

sub by_price { act() }

sub callbacks {
    tie my $price, 'Shop::Cart';
    my @sorted = sort by_price 1, 2;
    @sorted = sort { act() } 1, 2;
    'a' =~ /a(?{ act() })/;
    local $SIG{__WARN__} = sub { act() };
    warn 'handled';
    return "$price";
}

sub extension {
    List::Util::first(sub { Shop::Cart->new + 1 }, 1);
}

sub write_file {
    my ($name, $code) = @_;
    open my $out, '>', $name or die $!;
    print {$out} $code;
}

sub files {
    write_file('Stock.pm', "package Stock;\nBEGIN { main::act() }\nmain::act();\n1;\n");
    local @INC = ('.', @INC);
    require Stock;
}

sub run {
    my ($code) = @_;
    utf8::encode($code);
    CORE::evalbytes("use utf8;\n$code;\n1") or die $@;
}

sub names {
    run(qq{#line 1 "/srv/crème.pl"\nsub café { act() } café()});
    run(qq{#line 1 "/srv/проект.pl"\npackage 店; sub 計算 { main::act() } 計算()});
    run(qq{#line 70000 "/srv/far.pl"\nsub _ZN3not7mangledEv { act() } _ZN3not7mangledEv()});
}

# Makes subs that differ in only their name, package, file or line, each where the last one was.
sub remade {
    my %addresses;
    for my $turn (0 .. 39) {
        my ($name, $package, $file, $line) = map { 10 + ($_ == int $turn / 10 ? $turn : 0) } 0 .. 3;
        run(qq{#line $line "/srv/$file.pl"\nsub Job${package}::job_$name { act() }});
        my $sub = \&{"Job${package}::job_$name"};
        # The first word of a sub is the address of its body.
        $addresses{ unpack 'J', unpack 'P8', pack 'J', 0 + $sub } = 1;
        $sub->();
        delete $main::{"Job${package}::"}{"job_$name"};
    }
    die 'the memory was not used again' if keys %addresses > 30;
    eval "\n" x $_ . 'act()' for 1 .. 10;
}

sub descend { return $_[0] ? descend($_[0] - 1) : act() }
sub deep { descend(996) }    # With (main), deep and act, that makes 1,000 frames.
sub too_deep { descend(2000) }

# They take turns, because a spin is measured by the CPU time of the whole process.
sub threads {
    $in_main_program = 0;
    for my $job (\&act, \&Shop::Cart::total) {
        my $worker = threads->create($job);
        $worker->join if $action ne 'block';
    }
    $in_main_program = 1;
    $_->join for threads->list;
}

sub forks {
    for (1 .. 3) {
        exit act() if !fork;
        wait;
    }
}

# An END block has no main program beneath it.
my $ends;
sub ending { $ends = 1 }

END {
    $in_main_program = 0;
    act() if $ends;
}

require threads    if grep { $_ eq 'threads' } @scenes;
require List::Util if grep { $_ eq 'extension' } @scenes;
syswrite STDOUT, "ready\n";
() = <STDIN>;
main->can($_)->() for @scenes;
