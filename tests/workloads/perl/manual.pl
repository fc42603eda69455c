# Turns the documentation of Pod::Man into a manual page for ever, and prints a line each time.
use strict;
use warnings;
use Pod::Man;

while (1) {
    my $formatter = Pod::Man->new;
    $formatter->output_string(\my $page);
    $formatter->parse_file($INC{'Pod/Man.pm'});
    syswrite STDOUT, length($page) . "\n";
}
