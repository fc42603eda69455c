# Usage: perl loops.pl SECONDS
# For so much CPU time, makes short calls that take turns in one place of the stack of contexts.
# Each sub has a file of its own, so that a frame which mixes two of them can be told.
use strict;

# line 1 "/srv/leaves.pl"
sub left { return $_[0] + 1 }
sub right { return $_[0] - 1 }

# line 1 "/srv/west.pl"
sub west { return left($_[0]) }

# line 1 "/srv/east.pl"
sub east { return right($_[0]) }

# line 1 "/srv/generate.pl"
sub cpu_seconds { my ($user, $system) = times; return $user + $system }

sub generate {
    my $end = cpu_seconds() + shift;
    while (cpu_seconds() < $end) { west($_) + east($_) for 1 .. 1000 }
}

# line 1 "/srv/main.pl"
generate(shift);
