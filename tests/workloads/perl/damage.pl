# Calls getppid() once with each kind of damage to its own frames, and once with none. For a
# threaded Perl from 5.34.
use strict;
use warnings;
use DynaLoader;

open my $memory, '+<', '/proc/self/mem' or die $!;

sub word { return unpack 'J', unpack 'P8', pack 'J', shift }

sub set_word {
    sysseek $memory, $_[0], 0;
    syswrite $memory, pack 'J', $_[1] or die $!;
}

sub damaged {
    my ($address, $value) = @_;
    my $saved = word($address);
    set_word($address, $value);
    getppid;
    set_word($address, $saved);
}

my $interpreter = word(DynaLoader::dl_find_symbol(DynaLoader::dl_load_file(''), 'PL_curinterp'));
my $stack = word($interpreter + 224);
my $glob_field = word(0 + \&damaged) + 56;
my $nowhere = 1 << 46;

damaged($stack + 16, 0);
damaged($stack + 16, $stack);
damaged($stack + 16, $nowhere);
damaged($glob_field, $nowhere);
